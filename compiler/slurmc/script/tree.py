"""Runs tree-sitter-bash."""

from __future__ import annotations

import re

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Point

from slurmc.script.budget import Budget, Unparsable
from slurmc.source.span import Source

_CHUNK = 256

# What the grammar misreads, and the word reader does not need it to read.
_MISREAD = (
    r"[^\x01-\x7f]"  # as one byte each, so that offsets count characters
    r"|\$(?=[A-Za-z_0-9])"
    r"""|\$\{[^{}()"'`\\\n]*\}"""
    r"""|(?<!\\)`(?:[^`"'\n]|"[^`"\n]*"|'[^`'\n]*')*(?<!\\)`"""
)


def parse_tree(source: Source, budget: Budget) -> Node:
    """A tree whose byte offsets are offsets into the source's text."""
    text = re.sub(_MISREAD, lambda found: "_" * len(found[0]), source.text)
    text = re.sub(r"(?<!\\)\n\\(?=\n)|\\(?=\n?\Z)", lambda found: found[0][:-1] + " ", text)
    data = text.encode() + b"\n"
    reads, allowed = 0, 20_000

    def read(offset: int, point: Point) -> bytes:
        # Broken input makes the scanner read ahead again and again, so reading is what costs.
        nonlocal reads
        reads += 1
        return data[offset : offset + _CHUNK] if reads < allowed else b""

    root = Parser(Language(tree_sitter_bash.language())).parse(read).root_node
    budget.spend(source.span(0, 1), reads if reads < allowed else 10**9)
    return root


def first_error(node: Node, source: Source) -> Unparsable:
    while not node.is_error and (broken := [each for each in node.children if each.has_error]):
        node = broken[0]
    start = max(min(node.start_byte, len(source.text) - 1), 0)
    line_end = (source.text + "\n").index("\n", start)
    span = source.span(start, max(start, min(node.end_byte, line_end)))
    missing = node.is_missing and not node.is_named
    return Unparsable(f"a `{node.type}` is missing" if missing else "this is not valid bash", span)

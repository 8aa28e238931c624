"""A parsed YAML or JSON document in which every value knows its place and keeps its spelling."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from slurmc.source.span import Assembled, Source, Span

MAX_DEPTH = 50
MAX_NODES = 50_000


class Scalar(NamedTuple):
    text: str
    span: Span
    style: str = ""  # empty when plain, else the quote or block indicator: ' " | >

    @property
    def is_null(self) -> bool:
        return not self.style and self.text in ("", "~", "null", "Null", "NULL")

    def content(self) -> Source:
        """The text as a source whose spans point into the scalar, where that is certain."""
        return Assembled(self._aligned() or [(self.text, self.span)], self.span)

    def _aligned(self) -> list[tuple[str, Span]]:
        source, raw = self.span.source, self.span.text
        if raw == self.text:
            return []
        at = raw.find("\n") + 1 if self.style in ("|", ">") else len(self.style)
        pieces = []
        # Folding changes only the white space between words, and a `|` block only indents lines.
        for run in re.findall(r"[^\n]+|\n" if self.style == "|" else r"\S+|\s+", self.text):
            folded = run.isspace() and (self.style != "|" or run == "\n")
            start = at if folded else raw.find(run, at)
            if start < 0 or raw[at:start].strip():
                return []
            at = start if folded else start + len(run)
            end = min(start + len(run), len(raw))
            pieces.append((run, Span(source, self.span.start + start, self.span.start + end)))
        return pieces


class Sequence(NamedTuple):
    items: tuple[Node, ...]
    span: Span


class Entry(NamedTuple):
    key: Scalar
    value: Node


class Mapping(NamedTuple):
    entries: dict[str, Entry]
    span: Span

    def get(self, *path: str) -> Node | None:
        """The value under a key, or under nested keys."""
        node: Node = self
        for key in path:
            if not isinstance(node, Mapping) or key not in node.entries:
                return None
            node = node.entries[key].value
        return node

    def scalar(self, *path: str) -> Scalar | None:
        node = self.get(*path)
        return node if isinstance(node, Scalar) else None


Node = Scalar | Sequence | Mapping


def scalars(node: Node) -> Iterator[Scalar]:
    """Every value in a tree, without the keys."""
    if isinstance(node, Scalar):
        yield node
    else:
        children = (
            node.items if isinstance(node, Sequence) else (v for _, v in node.entries.values())
        )
        for child in children:
            yield from scalars(child)

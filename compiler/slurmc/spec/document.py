"""One file of a spec, checked against the schema."""

from __future__ import annotations

from functools import lru_cache

from slurmc import data
from slurmc.source.diagnostic import Diagnostic, InputError
from slurmc.source.schema import Path, Problem, find_problems
from slurmc.source.span import Source
from slurmc.source.tree import Entry, Mapping, Node, Scalar, Sequence
from slurmc.source.yaml import parse_yaml

REFUSED = "!"  # the style of a scalar that stands in for a value that the schema refused


@lru_cache(maxsize=64)
def read_document(source: Source) -> tuple[Mapping, tuple[Diagnostic, ...]]:
    """Raises InputError if this is no spec at all."""
    tree = parse_yaml(source)
    if not isinstance(tree, Mapping) or "slurmc" not in tree.entries:
        message = "this is not a spec: it has no `slurmc` key"
        raise InputError(message, source.line_span(1), "start it with the line `slurmc: 1`")
    version = tree.entries["slurmc"].value
    if isinstance(version, Scalar) and version.text.isdigit() and version.text != "1":
        message = f"this spec has format {version.text}, and this slurmc reads format 1"
        raise InputError(message, version.span, "upgrade slurmc, or write `slurmc: 1`")
    return validated(tree)


def validated(tree: Mapping) -> tuple[Mapping, tuple[Diagnostic, ...]]:
    """The tree, mended so that the rest of it can still be checked, and what was wrong."""
    diagnostics: list[Diagnostic] = []
    while problems := [
        p for p in find_problems(tree, data.schema("spec")) if _is_new(tree, p.path)
    ]:
        for problem in sorted(problems, key=lambda problem: -len(problem.path)):
            mended = _mended(tree, problem.path, problem)
            assert isinstance(mended, Mapping)
            tree = mended
            diagnostics.append(problem.diagnostic)
        if not any(problem.meant for problem in problems):  # else check the renamed keys' values
            break
    return tree, tuple(diagnostics)


def is_refused(node: Node) -> bool:
    return isinstance(node, Scalar) and node.style == REFUSED


def _is_new(node: Node, path: Path) -> bool:
    for step in path:
        if isinstance(node, Mapping):
            node = node.entries[str(step)].value
        elif isinstance(node, Sequence):
            node = node.items[int(step)]
    return not is_refused(node)


def _mended(node: Node, path: Path, problem: Problem) -> Node:
    if not path or isinstance(node, Scalar):
        return Scalar("", node.span, REFUSED)
    if isinstance(node, Sequence):
        items = list(node.items)
        items[int(path[0])] = _mended(items[int(path[0])], path[1:], problem)
        return node._replace(items=tuple(items))
    entries = dict(node.entries)
    key, value = entries[str(path[0])]
    if len(path) == 1 and problem.meant and problem.meant not in entries:
        del entries[key.text]
        entries[problem.meant] = Entry(key._replace(text=problem.meant), value)
    else:
        entries[key.text] = Entry(key, _mended(value, path[1:], problem))
    return node._replace(entries=entries)

"""Merges a spec with its parents and its site."""

from __future__ import annotations

from functools import reduce
from pathlib import Path

from slurmc import data
from slurmc.project.files import Files, Unreadable, decode
from slurmc.source.diagnostic import (
    LIMIT_EXCEEDED,
    UNREADABLE_FILE,
    CannotRun,
    Diagnostic,
    InputError,
    closest,
    listed,
)
from slurmc.source.span import Source
from slurmc.source.tree import Entry, Mapping, Node, Scalar, Sequence, scalars
from slurmc.source.yaml import parse_yaml
from slurmc.spec.document import is_refused, read_document

MAX_EXTENDS_DEPTH = 16

_WHOLE_ENTRIES = (("env",), ("params",))


class Inheritance:
    """Reads the files of one spec. Raises InputError where one cannot be read."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.diagnostics: list[Diagnostic] = []
        self._resolved: dict[Source, Mapping] = {}
        self._built_in: set[Source] = set()

    def with_parents(self, source: Source, children: tuple[Source, ...] = ()) -> Mapping:
        if source not in self._resolved:
            tree = self._document(source)
            parents = [self._parent(name, (*children, source)) for name in _names(tree, "extends")]
            self._resolved[source] = reduce(merge, [*parents, tree])
        return self._resolved[source]

    def site(self, name: Scalar | str, children: tuple[Source, ...] = ()) -> Mapping:
        """A profile that a file names, or the command line or the settings do."""
        source = self._open_site(name)
        if isinstance(name, Scalar):
            _refuse_cycle(name, source, children)
        profile = self.with_parents(source, children)
        for base in _names(profile, "site"):
            profile = on_site(self.site(base, (*children, source)), profile)
        return profile

    def _document(self, source: Source) -> Mapping:
        if source in self._built_in:  # the tests validate these
            tree = parse_yaml(source)
            assert isinstance(tree, Mapping)
            return tree
        tree, diagnostics = read_document(source)
        self.diagnostics += diagnostics
        return tree

    def _parent(self, name: Scalar, children: tuple[Source, ...]) -> Mapping:
        source = self._open_built_in(name.text) or self._open_beside(name)
        _refuse_cycle(name, source, children)
        return self.with_parents(source, children)

    def _open_site(self, name: Scalar | str) -> Source:
        text = name if isinstance(name, str) else name.text
        if source := self._open_built_in(text):
            return source
        if "/" not in text and "." not in text:
            meant = closest(text, data.site_paths())
            message = f"there is no built-in site `{text}`"
            help = f"did you mean `{meant}`?" if meant else _site_choices()
            if isinstance(name, str):
                raise CannotRun(f"{message}: {help}")
            raise InputError(message, name.span, help)
        if isinstance(name, Scalar):
            return self._open_beside(name)
        try:
            return self.files.read(Path(name))
        except Unreadable as reason:
            raise CannotRun(f"the site profile {name} {reason}") from None

    def _open_built_in(self, name: str) -> Source | None:
        if path := data.site_paths().get(name):
            source = decode(f"<site {name}>", path.read_bytes())
            self._built_in.add(source)
            return source
        return None

    def _open_beside(self, name: Scalar) -> Source:
        try:
            return self.files.read(Path(name.span.source.name).parent / name.text)
        except Unreadable as reason:
            help = "the path is relative to the file that names it"
            raise InputError(
                f"`{name.text}` {reason}", name.span, help, rule=UNREADABLE_FILE
            ) from None


def _site_choices() -> str:
    return f"use {listed(data.site_paths())}, or the path of a profile"


def _names(tree: Mapping, key: str) -> list[Scalar]:
    node = tree.get(key)
    return (
        [name for name in scalars(node) if not (name.is_null or is_refused(name))] if node else []
    )


def _refuse_cycle(name: Scalar, source: Source, children: tuple[Source, ...]) -> None:
    if source in children:
        chain = " → ".join(each.name for each in (*children[children.index(source) :], source))
        raise InputError(f"these files inherit from each other: {chain}", name.span)
    if len(children) > MAX_EXTENDS_DEPTH:
        message = f"inheritance is more than {MAX_EXTENDS_DEPTH} files deep"
        raise InputError(message, name.span, rule=LIMIT_EXCEEDED)


def merge(parent: Mapping, child: Mapping, path: tuple[str, ...] = ()) -> Mapping:
    """Mappings merge and all else replaces. A null stays, to remove the site's key too."""
    entries = dict(parent.entries)
    for name, (key, value) in child.entries.items():
        inherited = parent.get(name)
        if (
            isinstance(inherited, Mapping)
            and isinstance(value, Mapping)
            and path not in _WHOLE_ENTRIES
        ):
            value = merge(inherited, value, (*path, name))
        if path in _WHOLE_ENTRIES and _reads_earlier_entries(value, child, name):
            entries.pop(name, None)
        entries[name] = Entry(key, value)
    return Mapping(entries, child.span)


def _reads_earlier_entries(value: Node, mapping: Mapping, name: str) -> bool:
    """Then it must stay after them, rather than take the place of the entry that it replaces."""
    names = list(mapping.entries)
    text = " ".join(scalar.text for scalar in scalars(value))
    return "$" in text and any(earlier in text for earlier in names[: names.index(name)])


def on_site(site: Mapping, spec: Mapping) -> Mapping:
    """As `merge`, but the site's `setup` runs first rather than being replaced."""
    merged = merge(site, spec)
    first, then = site.get("setup"), spec.get("setup")
    if isinstance(first, Sequence) and then and not is_refused(then):
        items = first.items + (then.items if isinstance(then, Sequence) else ())
        merged.entries["setup"] = Entry(spec.entries["setup"].key, Sequence(items, then.span))
    return merged

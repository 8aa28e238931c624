"""A script as it is being written: its lines, and where in the spec each comes from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from slurmc.backend.helpers import function_names, helper_calls, helpers
from slurmc.ir.values import Bash
from slurmc.source.origin import Origin
from slurmc.source.span import Span

WIDTH = 120

# A line of bash that certainly ends outside any quote or heredoc.
_SELF_CONTAINED = r"""(?x)(?:
    [^'"`\\<$\#] | <<< | <(?!<) | \\. | '[^']*' | \$(?!') | (?<=\S)\#
  | "(?:[^"`\\$] | \\. | \$(?![({]) | \$\{[^"'`{}]*\} | \$\([^"'`()]*\))*"
)*(?:(?<!\S)\#.*|(?<=\ )\\)?"""


class Line(NamedTuple):
    text: str
    origin: Origin


class Code:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._indent = ""
        self._calls: dict[str, list[str]] = {}

    def add(self, *lines: str, origin: Span | None = None) -> None:
        self.lines += [Line(self._indent + line if line else "", Origin(origin)) for line in lines]

    def section(self, comment: str = "") -> None:
        if self.lines and self.lines[-1].text:
            self.add("")
        if comment:
            self.add(f"# {comment}")

    def command(self, words: Iterable[str], origin: Span | None = None) -> None:
        """Continues over lines where it is long, keeping a flag beside its value."""
        groups: list[str] = []
        for word in words:
            if (
                groups
                and re.fullmatch(r"--?[\w.-]+", groups[-1])
                and not word.startswith(("-", "${"))
            ):
                groups[-1] += f" {word}"
            else:
                groups.append(word)
        line, *rest = groups
        for group in rest:
            if len(self._indent + line + group) + 3 > WIDTH:
                self.add(f"{line} \\", origin=origin)
                line = " "
            line += f" {group}"
        self.add(line, origin=origin)

    def bash(self, block: Bash) -> None:
        """A user's bash, as written. It is indented only where that cannot change its meaning."""
        lines = block.code.text.removesuffix("\n").split("\n")
        safe = all(len(line) < 1000 and re.fullmatch(_SELF_CONTAINED, line) for line in lines)
        indent, start = self._indent if safe else "", 0
        for line in lines:
            origin = block.code.span(start, start + len(line))
            self.lines.append(Line(indent + line if line else "", Origin(origin, len(indent))))
            start += len(line) + 1
        if lines[-1].endswith("\\"):
            self.add("")
        if all(line.strip()[:1] in ("", "#") for line in lines):
            self.add(":")

    @contextmanager
    def block(self, opening: str, closing: str, origin: Span | None = None) -> Iterator[None]:
        self.add(opening, origin=origin)
        self._indent += "  "
        yield
        self._indent = self._indent[:-2]
        self.add(closing)

    @contextmanager
    def function(self, name: str) -> Iterator[None]:
        start = len(self.lines)
        with self.block(f"{name}() {{", "}"):
            yield
        self._calls[name] = self._names_in(self.lines[start + 1 :])

    def shipped(self, call: str) -> str:
        """A quoted word of bash that defines the functions that `call` needs, and then runs it."""
        names = self._reachable(
            [word for word in call.split() if word in self._calls or word in helpers()]
        )
        return f'"$(declare -f {" ".join(names)}); {call}"'

    def helpers_used(self) -> list[str]:
        used = set(self._reachable(self._names_in(self.lines)))
        return [text for name, text in helpers().items() if name in used]

    def _names_in(self, lines: Iterable[Line]) -> list[str]:
        return function_names(
            "\n".join(line.text for line in lines if line.origin.verbatim_from is None)
        )

    def _reachable(self, names: list[str]) -> list[str]:
        found: dict[str, None] = {}
        for name in names:
            if name not in found and (name in self._calls or name in helpers()):
                found[name] = None
                names += self._calls[name] if name in self._calls else helper_calls(name)
        return list(found)

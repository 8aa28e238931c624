"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from __future__ import annotations

from collections.abc import Sequence

from slurmc.report.text import printable
from slurmc.source.diagnostic import Diagnostic

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def as_github(diagnostics: Sequence[Diagnostic]) -> str:
    return "".join(map(_command, diagnostics))


def _command(diagnostic: Diagnostic) -> str:
    span = diagnostic.span
    end_line, end_column = span.source.position(span.end)
    properties = {"file": span.source.name, "line": span.line, "endLine": end_line}
    if end_line == span.line:  # GitHub takes columns only within one line
        properties |= {"col": span.column, "endColumn": end_column}
    properties["title"] = f"slurmc ({diagnostic.rule})"
    # GitHub's log shows only the message, so that has the place too.
    places = [(span, diagnostic.message), *diagnostic.related]
    lines = [f"{at.source.name}:{at.line}:{at.column}: {message}" for at, message in places]
    if diagnostic.help:
        lines.append(f"help: {diagnostic.help}")
    head = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
    return f"::{_COMMANDS[diagnostic.severity]} {head}::{'%0A'.join(map(_data, lines))}\n"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")

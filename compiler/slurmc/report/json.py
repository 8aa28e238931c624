"""The versioned JSON format. Lines and columns count from 1, and the end is exclusive."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from slurmc.source.diagnostic import Diagnostic
from slurmc.source.span import Span


def as_json(diagnostics: Sequence[Diagnostic]) -> str:
    return (
        json.dumps({"version": 1, "diagnostics": list(map(as_entry, diagnostics))}, indent=2) + "\n"
    )


def as_entry(diagnostic: Diagnostic) -> dict[str, Any]:
    end_line, end_column = diagnostic.span.source.position(diagnostic.span.end)
    return {
        "rule": diagnostic.rule,
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        **_start(diagnostic.span),
        "end_line": end_line,
        "end_column": end_column,
        "help": diagnostic.help,
        "related": [{**_start(span), "message": message} for span, message in diagnostic.related],
    }


def _start(span: Span) -> dict[str, object]:
    return {"file": span.source.name, "line": span.line, "column": span.column}

"""Runs ShellCheck, and points its findings at the user's own lines."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from typing import Any

from slurmc.source.diagnostic import LIMIT_EXCEEDED, CannotRun, Diagnostic, Severity
from slurmc.source.origin import Origin
from slurmc.source.span import Source, Span

RULE = "shellcheck"
TIMEOUT = 30

_SEVERITIES: dict[str, Severity] = {"error": "error", "warning": "warning"}
_NOT_FOLLOWING = "SC1090,SC1091"  # sourced files are on the cluster


def check_script(source: Source) -> list[Diagnostic]:
    """For a hand-written script."""
    comments = _run(source.text)
    if comments is None:
        return [_too_slow(source.line_span(1))]
    last = source.text.count("\n") + 1
    return [_diagnostic(c, _within(source.line_span(min(c["line"], last)), c, 0)) for c in comments]


def check_generated(text: str, origins: Sequence[Origin]) -> list[Diagnostic]:
    """Raises RuntimeError for a finding that only slurmc's own lines can have caused."""
    comments = _run(text)
    users_bash = [
        origin.span for origin in origins if origin.span and origin.verbatim_from is not None
    ]
    if comments is None:
        return [_too_slow(next(origin.span for origin in origins if origin.span))]
    found, strays = [], []
    for comment in comments:
        span, column = origins[min(comment["line"], len(origins)) - 1]
        if span is None:
            strays.append(comment)
        else:
            found.append(
                _diagnostic(comment, span if column is None else _within(span, comment, column))
            )
    if strays and not users_bash:
        raise RuntimeError(f"ShellCheck faults slurmc's own code: {strays[0]}")
    # A block that is not whole bash may first break the parse in the lines after it.
    broken = [
        comment for comment in strays if comment["level"] == "error" and comment["code"] < 2000
    ]
    if broken and not any(diagnostic.severity == "error" for diagnostic in found):
        before = origins[: broken[-1]["line"]]
        blocks = [
            origin.span for origin in before if origin.span and origin.verbatim_from is not None
        ]
        message = (
            "the bash that ends here is not complete: a bracket, quote or keyword has no partner"
        )
        found.append(Diagnostic(RULE, "error", message, (blocks or users_bash)[-1]))
    return found


def _run(text: str) -> list[dict[str, Any]] | None:
    """None if it takes too long."""
    path = os.pathsep.join((sysconfig.get_path("scripts"), os.environ.get("PATH", "")))
    program = shutil.which("shellcheck", path=path)
    if not program:
        raise CannotRun("ShellCheck is not installed: install it, or pass --no-shellcheck")
    command = [
        program,
        "--norc",
        "--shell=bash",
        "--format=json1",
        f"--exclude={_NOT_FOLLOWING}",
        "-",
    ]
    env = {name: value for name, value in os.environ.items() if name != "SHELLCHECK_OPTS"}
    data = text.encode(errors="replace")
    try:
        done = subprocess.run(command, input=data, capture_output=True, env=env, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return None
    if done.returncode not in (0, 1) or not done.stdout:
        reason = (
            " ".join(done.stderr.decode(errors="replace").split()) or f"status {done.returncode}"
        )
        raise CannotRun(f"ShellCheck could not run ({reason}): mend it, or pass --no-shellcheck")
    comments: list[dict[str, Any]] = json.loads(done.stdout)["comments"]
    return comments


def _within(line: Span, comment: dict[str, Any], indent: int) -> Span:
    """The part of a line that a comment is about, where the line is spelt as in the script."""
    length = line.end - line.start
    start = comment["column"] - 1 - indent
    end = comment["endColumn"] - 1 - indent if comment["endLine"] == comment["line"] else length
    if "\n" in line.text or not 0 <= start < length:
        return line
    return Span(line.source, line.start + start, line.start + min(max(end, start + 1), length))


def _diagnostic(comment: dict[str, Any], span: Span) -> Diagnostic:
    code = f"SC{comment['code']}"
    help = f"see https://www.shellcheck.net/wiki/{code}"
    severity = _SEVERITIES.get(comment["level"], "note")
    return Diagnostic(RULE, severity, f"{code}: {comment['message']}", span, help=help)


def _too_slow(span: Span) -> Diagnostic:
    message = f"ShellCheck did not finish within {TIMEOUT} seconds"
    return Diagnostic(
        LIMIT_EXCEEDED, "error", message, span, help="shorten it, or pass --no-shellcheck"
    )

"""Runs ShellCheck, and points its findings at the user's own lines."""

from __future__ import annotations

import json
import os
import re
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
_GAVE_UP = (1072, 1073)  # "could not parse this", after any comment that says why
# SC1090 and SC1091 are about sourced files, which are on the cluster.
_OPTIONS = ("--norc", "--shell=bash", "--format=json1", "--exclude=SC1090,SC1091")


def check_script(source: Source) -> list[Diagnostic]:
    """For a hand-written script."""
    try:
        comments = _run(source.text)
    except subprocess.TimeoutExpired:
        return [_too_slow(source.line_span(1))]
    last = source.text.count("\n") + 1
    return [_diagnostic(c, _within(source.line_span(min(c["line"], last)), c, 0)) for c in comments]


def check_generated(text: str, origins: Sequence[Origin]) -> list[Diagnostic]:
    """Raises RuntimeError for a finding that only slurmc's own lines can have caused."""
    try:
        comments = [] if _passes_quick_look(text, origins) else _run(text)
    except subprocess.TimeoutExpired:
        return [_too_slow(next(origin.span for origin in origins if origin.span))]
    found: list[tuple[int, Diagnostic]] = []
    strays = []
    for comment in comments:
        span, column, _ = origins[min(comment["line"], len(origins)) - 1]
        if span is None:
            strays.append(comment)
        else:
            span = span if column is None else _within(span, comment, column)
            found.append((comment["code"], _diagnostic(comment, span)))
    if strays and not _users_bash(origins):
        raise RuntimeError(f"ShellCheck faults slurmc's own code: {strays[0]}")
    gave_up = [comment["line"] for comment in comments if comment["code"] in _GAVE_UP]
    if not gave_up:
        return [diagnostic for _, diagnostic in found]
    # One broken parse draws several comments, and may first show in the lines after its block.
    errors = [(code in _GAVE_UP, each) for code, each in found if each.severity == "error"]
    if errors:
        return [min(errors, key=lambda error: error[0])[1]]
    message = "the bash that ends here is not complete: a bracket, quote or keyword has no partner"
    lines = _users_bash(origins[: max(gave_up)]) or _users_bash(origins)
    return [Diagnostic(RULE, "error", message, lines[-1])]


def _users_bash(origins: Sequence[Origin]) -> list[Span]:
    return [span for span, column, _ in origins if span and column is not None]


def _passes_quick_look(text: str, origins: Sequence[Origin]) -> bool:
    """Without the helpers and the data-flow analysis, which take three quarters of the time.

    Data flow mostly takes findings away, so a script that has any is then checked in full.
    """
    lines = list(zip(text.split("\n"), origins, strict=False))
    helpers = " ".join(line for line, origin in lines if origin.is_helper)
    rest = [line for line, origin in lines if not origin.is_helper]
    read_by_helpers = ["export", "PATH", *sorted(set(re.findall(r"\b[A-Z]+_[A-Z_]+\b", helpers)))]
    quick = "\n".join([*rest, " ".join(read_by_helpers)])
    return _shellcheck(quick, "--extended-analysis=false").returncode == 0


def _shellcheck(text: str, *options: str) -> subprocess.CompletedProcess[bytes]:
    path = os.pathsep.join((sysconfig.get_path("scripts"), os.environ.get("PATH", "")))
    program = shutil.which("shellcheck", path=path)
    if not program:
        raise CannotRun("ShellCheck is not installed: install it, or pass --no-shellcheck")
    command = [program, *_OPTIONS, *options, "-"]
    env = {name: value for name, value in os.environ.items() if name != "SHELLCHECK_OPTS"}
    data = text.encode(errors="replace")
    return subprocess.run(command, input=data, capture_output=True, env=env, timeout=TIMEOUT)


def _run(text: str) -> list[dict[str, Any]]:
    done = _shellcheck(text)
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

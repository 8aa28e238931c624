"""A spec's command that no worker can start."""

from __future__ import annotations

from collections.abc import Iterator

from slurmc.rules.rule import Context, Finding, rule
from slurmc.shell.text import Text


@rule("missing-interpreter", "warning", per_scenario=False)
def missing_interpreter(context: Context) -> Iterator[Finding]:
    for launch in context.spec.launches if context.spec else ():
        first = launch.command[0]
        name = (isinstance(first, Text) and first.literal) or ""
        if name == "-m" or (name.endswith(".py") and "/" not in name):
            message = (
                f"the worker looks for a program called `{name}` on the PATH, and will not find it"
            )
            yield Finding(message, first.span, f"write `python {name}`, as it runs in one process")

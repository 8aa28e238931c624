"""Works out what a hand-written script will do."""

from __future__ import annotations

from pathlib import Path

from slurmc.analysis.training import read_trainings
from slurmc.facts.cluster import Cluster
from slurmc.facts.job import JobFacts
from slurmc.project.files import Files
from slurmc.project.settings import Settings
from slurmc.script.budget import PastLimit, Stop
from slurmc.script.job import follow
from slurmc.source.diagnostic import LIMIT_EXCEEDED, SYNTAX_ERROR, Diagnostic
from slurmc.source.span import Source, Span


def analyse_script(
    source: Source, cluster: Cluster | None, files: Files, settings: Settings
) -> tuple[JobFacts, list[Diagnostic]]:
    script = follow(source, cluster, files, _submit_folders(Path(source.name), settings.root))
    processes = tuple(run.process for run in script.facts.runs)
    trainings, unread = read_trainings(processes, script.allocation, files, settings)
    facts = JobFacts(
        span=source.line_span(1),
        allocation=script.allocation,
        cluster=cluster,
        env=script.env,
        processes=processes,
        trainings=trainings,
        unchecked=(*script.unchecked, *unread),
        script=script.facts,
    )
    return facts, [_stopped(script.stop, script.reached)] if script.stop else []


def _submit_folders(script: Path, root: Path | None) -> tuple[Path, ...]:
    """The script's folder, and those above it as far as the project's top or the current one."""
    above = script.absolute().parents
    if root and root.absolute() in above:
        steps = above.index(root.absolute()) + 1
        return tuple(script.parents[:steps]) + tuple(above[len(script.parents) : steps])
    return (script.parent,) if script.is_absolute() else tuple(script.parents)


def _stopped(stop: Stop, reached: Span) -> Diagnostic:
    """A warning, since the script may be sound: only this reading of it has failed."""
    span = stop.span if stop.span.source == reached.source else reached
    line = span.first_line
    span = span._replace(end=max(span.start, min(span.end, line.end, span.start + 200)))
    message = f"the script was checked only as far as line {span.line}: {stop.reason}"
    if isinstance(stop, PastLimit):
        help = "move the tangled part into a program of its own"
        return Diagnostic(LIMIT_EXCEEDED, "warning", message, span, help=help)
    help = "run `bash -n` on the script, which names the fault if there is one"
    return Diagnostic(SYNTAX_ERROR, "warning", message, span, help=help)

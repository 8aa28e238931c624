"""Picks out what a script runs. For a spec, each of these gives nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from slurmc.facts.script import Run, Sighting, SightingKind, Step
from slurmc.facts.training import Training
from slurmc.rules.rule import Context
from slurmc.source.span import Span

_SERVER = (
    r"(\S*python\S* (-u )?-m )?(vllm serve|vllm\.entrypoints\S*server|trl vllm-serve"
    r"|sglang\S*\.launch_\w+|ray start .*--block|tensorboard|redis-server|jupyter|ollama serve"
    r"|nvidia-smi .*(dmon|-l\b|--loop)|watch |tail -f)"
)
_COPY = r"cp|mv|rsync|scp|tar|unzip|sbcast|rclone|s5cmd|gsutil|aws"


def runs(context: Context) -> tuple[Run, ...]:
    return context.job.script.runs if context.job.script else ()


def steps(context: Context) -> tuple[Step, ...]:
    return context.job.script.steps if context.job.script else ()


def sightings(context: Context, kind: SightingKind) -> list[Sighting]:
    """One for each place."""
    seen = context.job.script.sightings if context.job.script else ()
    return list({(s.span, s.cause): s for s in seen if s.kind == kind}.values())


def workloads(context: Context) -> Iterator[tuple[Run, Training]]:
    """The launchers and Python programs that do the job's work, in order."""
    trainings = {id(training.launch.process): training for training in context.job.trainings}
    for run in runs(context):
        training = trainings.get(id(run.process))
        if training and not run.captured and not run.trap and not is_server(run):
            yield run, training


def main_workloads(context: Context) -> list[Run]:
    """Those under a launcher or srun if there are any, since the others prepare or report."""
    found = list(workloads(context))
    launched = [
        run
        for run, training in found
        if training.launch.launcher != "direct" or run.process.placement.srun
    ]
    return launched or [run for run, _ in found]


def name(run: Run) -> str:
    return run.process.words[0].base_name


def command_line(run: Run) -> str:
    return " ".join([name(run), *(word.shown for word in run.process.words[1:30])])


def where(run: Run) -> Span:
    """The first word of the command that starts it, and not of a variable that holds it."""
    span = run.process.placement.srun or run.process.span
    word = re.compile(r"\S*").match(span.source.text, span.start, span.end)
    return span._replace(end=word.end()) if word else span


def is_server(run: Run) -> bool:
    return re.match(_SERVER, command_line(run)) is not None


def is_copy(run: Run) -> bool:
    return re.fullmatch(_COPY, name(run)) is not None

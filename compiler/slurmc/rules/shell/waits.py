"""Waiting for what never ends, and not waiting for what must."""

from __future__ import annotations

import re
from collections.abc import Iterator

from slurmc.facts.fact import known
from slurmc.facts.script import Run
from slurmc.rules.rule import Context, Finding, rule
from slurmc.rules.shell.runs import command_line, is_server, name, runs, sightings, where, workloads
from slurmc.source.diagnostic import Label

_NODE_RANK = r"--(node|machine)[-_]rank\b"
_INSTALL = r"(python\S* -m |uv )?pip3? install|uv sync|conda install"


@rule("wait-on-server", "warning")
def wait_on_server(context: Context) -> Iterator[Finding]:
    servers = {run.process.span: run for run in runs(context) if is_server(run)}
    work = [run.process.span for run, _ in workloads(context)]
    for seen in sightings(context, "wait-for-all"):
        # With no work before it, the job is there to serve.
        if seen.cause in servers and any(span.start < seen.span.start for span in work):
            message = (
                "a bare `wait` also waits for a server that never exits, so the job runs to its"
                " time limit"
            )
            related = (Label(where(servers[seen.cause]), "never exits"),)
            help = 'wait for the work alone, with `wait "$pid"`, and then kill the server'
            yield Finding(message, seen.span, help, "", related)
            return


@rule("serial-launch", "warning")
def serial_launch(context: Context) -> Iterator[Finding]:
    if known(context.job.allocation.nodes) == 1:
        return
    for run in runs(context):
        if run.loop and run.awaited and not run.captured and _starts_one_node(run):
            message = (
                "the loop waits for each node's launcher, and the first waits for the others: the"
                " job hangs"
            )
            help = (
                "end the command with `&` and `wait` after the loop, or use one srun for all nodes"
            )
            yield Finding(message, where(run), help)
            return


def _starts_one_node(run: Run) -> bool:
    """Whether it runs a launcher on one host, with a rank that the loop gives it."""
    placement, text = run.process.placement, run.process.shown
    is_ssh = name(run) == "ssh" and not re.search(
        r"\s-\w*f\w*\s|&\s*$|\b(tmux|screen|nohup)\b", text
    )
    is_pinned = "nodelist" in placement.options and known(placement.nodes) == 1
    return (is_ssh or is_pinned) and bool(re.search(rf"{_NODE_RANK}[= ]\$", text))


@rule("install-race", "warning")
def install_race(context: Context) -> Iterator[Finding]:
    work = {run.process.placement.srun for run, _ in workloads(context)}
    in_tasks = [run for run in runs(context) if run.in_task_shell and not run.process.certain]
    sleeps = {
        run.process.placement.srun: run for run in in_tasks if name(run) == "sleep" and not run.loop
    }
    for run in in_tasks:
        placement = run.process.placement
        if placement.srun in work & sleeps.keys() and re.match(_INSTALL, command_line(run)):
            message = (
                "one task installs while the others only sleep, so they can start with half an"
                " environment"
            )
            related = (Label(sleeps[placement.srun].process.span, "does not wait for it"),)
            help = "install in an srun of its own, before the work"
            yield Finding(message, run.process.span, help, "", related)
            return

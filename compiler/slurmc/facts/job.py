"""Everything that is known about one job, in one scenario."""

from __future__ import annotations

from typing import NamedTuple

from slurmc.facts.allocation import Allocation
from slurmc.facts.cluster import Cluster
from slurmc.facts.process import Environment, Process
from slurmc.facts.script import ScriptFacts
from slurmc.facts.training import Training
from slurmc.facts.value import Value
from slurmc.source.span import Span


class Unchecked(NamedTuple):
    """Something that lint could not look at, for `lint -v`."""

    span: Span
    reason: str


class CopyOut(NamedTuple):
    """A copy of results from node-local disk that runs however the steps end."""

    path: Value
    from_all_nodes: bool


class JobFacts(NamedTuple):
    span: Span  # where to point when something is missing from the whole job
    allocation: Allocation
    cluster: Cluster | None
    env: Environment  # the batch shell's, at its end
    processes: tuple[Process, ...]  # in the order that they start
    trainings: tuple[Training, ...]  # what the readers made of the processes that train
    unchecked: tuple[Unchecked, ...] = ()
    copies_out: tuple[CopyOut, ...] = ()
    scenario: tuple[tuple[str, str], ...] = ()  # what varies: ("nodes", "4"), ("SIZE", "7b")
    script: ScriptFacts | None = None  # set for a hand-written script, and only then

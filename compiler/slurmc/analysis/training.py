"""Reads each process's launcher, configs and framework."""

from collections.abc import Iterable

from slurmc.facts.allocation import Allocation
from slurmc.facts.job import Unchecked
from slurmc.facts.process import Process
from slurmc.facts.training import Training
from slurmc.project.files import Files
from slurmc.project.settings import Settings


def read_trainings(
    processes: Iterable[Process], allocation: Allocation, files: Files, settings: Settings
) -> tuple[tuple[Training, ...], tuple[Unchecked, ...]]:
    return (), ()

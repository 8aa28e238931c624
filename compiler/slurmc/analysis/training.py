"""Reads each process's launcher, configs and framework."""

from collections.abc import Iterable

from slurmc.analysis.configs import Configs
from slurmc.analysis.flags import program_flags
from slurmc.analysis.launchers import read_launch
from slurmc.facts.allocation import Allocation
from slurmc.facts.job import Unchecked
from slurmc.facts.process import Process
from slurmc.facts.training import Training
from slurmc.project.files import Files
from slurmc.project.settings import Settings


def read_trainings(
    processes: Iterable[Process], allocation: Allocation, files: Files, settings: Settings
) -> tuple[tuple[Training, ...], tuple[Unchecked, ...]]:
    trainings, unchecked = [], []
    for process in processes:
        configs = Configs(process, files)
        if launch := read_launch(process, allocation, configs):
            trainings.append(Training(launch, program_flags(launch.program[1:])))
        unchecked += configs.unchecked
    return tuple(trainings), tuple(unchecked)

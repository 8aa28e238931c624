"""Reads each process's launcher, configs and framework."""

from collections.abc import Iterable

from slurmc.analysis.configs import Configs
from slurmc.analysis.frameworks import read_framework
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
    """One for each launcher, launched step of a spec, and Python program."""
    trainings: list[Training] = []
    unchecked: list[Unchecked] = []
    for process in processes:
        configs = Configs(process, files)
        launch = read_launch(process, allocation, configs, settings.versions)
        if launch is None:
            continue
        training = read_framework(launch, configs, settings.versions)
        trainings.append(training._replace(config_faults=tuple(configs.faults)))
        unchecked += configs.unchecked
        if reason := launch.flags.hidden or (training.framework and training.options.hidden):
            unchecked.append(Unchecked(process.span, f"no defaults are assumed: {reason}"))
    return tuple(trainings), tuple(unchecked)

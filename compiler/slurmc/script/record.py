"""What the interpreter has seen so far."""

from __future__ import annotations

from collections.abc import Iterable

from slurmc.facts.allocation import Allocation
from slurmc.facts.job import Unchecked
from slurmc.facts.script import Loss, Run, Sighting, Step, Trap
from slurmc.project.files import Files
from slurmc.script.budget import Budget


class Record:
    """One for a script, shared by all of its shells."""

    def __init__(self, allocation: Allocation, files: Files) -> None:
        self.allocation = allocation
        self.files = files
        self.budget = Budget()
        self.runs: list[Run] = []
        self.steps: list[Step] = []
        self.traps: list[Trap] = []
        self.sightings: list[Sighting] = []
        self.unchecked: list[Unchecked] = []
        self.may_hide_traps = False
        self.losses: dict[int, Loss] = {}  # by the process's number
        self.just_piped: tuple[int, ...] = ()  # those whose status is in PIPESTATUS
        self.waited_for: set[int] = set()  # background jobs whose status a `wait PID` may have
        self._saved: set[int] = set()

    def lose(self, processes: Iterable[int], loss: Loss) -> None:
        for number in processes:
            self.losses.setdefault(number, loss)

    def save(self, processes: Iterable[int]) -> None:
        """The script has read their status, which is still lost unless it acts on it."""
        self._saved.update(processes)

    def act_on_saved(self) -> None:
        while self._saved:
            self.losses.pop(self._saved.pop(), None)

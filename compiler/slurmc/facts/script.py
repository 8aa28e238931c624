"""What only a hand-written script can do."""

from __future__ import annotations

from typing import Literal, NamedTuple

from slurmc.facts.process import Environment, Placement, Process
from slurmc.facts.value import Value
from slurmc.slurm.directives import Header
from slurmc.source.span import Source, Span

# The reason of a Gap that stands for `$0` or `BASH_SOURCE` of the submitted script, or its folder.
SPOOLED = "sbatch runs a copy of the script from its spool folder"


class Trap(NamedTuple):
    signal: str  # without SIG; also EXIT and ERR
    action: Value
    span: Span
    runs_before: int  # how many processes had started when it was set


class Loss(NamedTuple):
    """Where a command's exit status is dropped."""

    to: Literal["command", "pipe", "wait"]
    span: Span


class Run(NamedTuple):
    """A process, and the state of the shell that starts it."""

    process: Process
    errexit: Span | None  # the `set -e` under which its failure ends the batch shell
    nounset: Span | None
    traps: tuple[Trap, ...]  # the batch shell's
    awaited: bool  # the batch shell runs no trap until it ends
    container: Span | None
    in_task_shell: bool  # a shell that srun started runs it
    captured: bool  # it is inside `$(...)`
    loop: Span | None  # the innermost loop around it
    trap: Trap | None  # the trap that runs it
    loss: Loss | None = None


class Step(NamedTuple):
    """An srun."""

    words: tuple[Value, ...]  # what it runs
    span: Span  # the whole command
    placement: Placement
    env: Environment  # the shell's, before `--export` filters it
    inherited_tasks: Value | None  # SLURM_NTASKS
    export: Value | None  # its own `--export`, or the one that it inherits
    dropped: tuple[str, ...]  # exported variables that do not reach the tasks
    certain: bool
    hides_options: bool  # one of its words is not known


SightingKind = Literal[
    "option-as-command",  # a command's name is a flag
    "false-is-set",  # `${X:+...}` or `-n "$X"` on a value that means no
    "zero-arithmetic",  # `((x++))` gives 0 where a failure ends the shell
    "spooled-path",  # a file is looked for next to the running script
    "conda-without-hook",
    "wait-for-all",  # a bare `wait`; the value is a background job that is still running
    "single-wait",  # a `wait` outside any loop, trap or task
    "not-exported",  # a new shell expands a variable that its parent set and kept to itself
    "list-as-host",  # the value is an array's only element, and holds every host
    "shared-file",  # the value is a fixed path that the job writes and reads back
]


class Sighting(NamedTuple):
    """A construct that the interpreter met, for a rule to judge."""

    kind: SightingKind
    span: Span
    value: Value
    cause: Span | None = None
    certain: bool = True


class ScriptFacts(NamedTuple):
    source: Source
    header: Header
    runs: tuple[Run, ...] = ()  # one for each of the job's processes
    steps: tuple[Step, ...] = ()
    traps: tuple[Trap, ...] = ()
    sightings: tuple[Sighting, ...] = ()
    comments: tuple[Span, ...] = ()  # those of the script itself that mention SBATCH
    complete: bool = True  # it was read to its end
    may_hide_traps: bool = False  # it sources a file, or evaluates text, that cannot be read

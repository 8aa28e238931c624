"""The variables that slurmc sets, and each place where a job reads or sets one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from slurmc.ir.job import Activate, Job, Modules, SetEnv
from slurmc.ir.steps import Launch, Step
from slurmc.ir.values import Condition, EnvEntry, Number
from slurmc.shell.text import Use, Word, uses


class Stage(IntEnum):
    """The order in the job. A value may use what the stages before its own have set."""

    START = 0
    PARAMS = 1
    RUN_DIR = 2
    LOCAL_DIR = 3
    SETUP = 4
    NETWORK = 5
    JOB = 6
    SHAPE = 7  # a launched step's nodes, workers and batch
    STEP = 8  # on the batch host
    TASK = 9
    WORKER = 10
    PROGRAM = 11


BATCH_NAMES = ("GLOBAL_BATCH", "MICRO_BATCH", "GRAD_ACCUM")
PARALLEL_NAMES = {
    kind: f"{kind.upper()}_PARALLEL" for kind in ("tensor", "pipeline", "context", "expert")
}
SET_IN = {
    **dict.fromkeys(("NNODES", "GPUS_PER_NODE", "START_TIME"), Stage.START),
    "RUN_DIR": Stage.RUN_DIR,
    "LOCAL_DIR": Stage.LOCAL_DIR,
    **dict.fromkeys(("MASTER_ADDR", "MASTER_PORT"), Stage.NETWORK),
    **dict.fromkeys(
        ("WORLD_SIZE", "ATTEMPT", "STOP_FILE", "RELOAD_FILE", "DATA_PARALLEL"), Stage.SHAPE
    ),
    **dict.fromkeys((*BATCH_NAMES, *PARALLEL_NAMES.values()), Stage.SHAPE),
    "NODE_RANK": Stage.STEP,
    **dict.fromkeys(("RANK", "LOCAL_RANK"), Stage.WORKER),
}
CACHE_VARIABLES = {
    # Not HF_HOME, which also holds the user's token.
    "huggingface": {
        "HF_HUB_CACHE": "/hub",
        "HF_DATASETS_CACHE": "/datasets",
        "HF_XET_CACHE": "/xet",
        "HF_ASSETS_CACHE": "/assets",
        "HF_MODULES_CACHE": "/modules",
    },
    "torch": {
        "TORCH_HOME": "",
        "TORCHINDUCTOR_CACHE_DIR": "/inductor",
        "TORCH_EXTENSIONS_DIR": "/extensions",
    },
    "triton": {"TRITON_CACHE_DIR": ""},
    "wandb": {"WANDB_CACHE_DIR": ""},
    "miopen": {"MIOPEN_USER_DB_PATH": "", "MIOPEN_CUSTOM_CACHE_DIR": ""},
    "tmp": {"TMPDIR": ""},
}


def cache_variables(job: Job) -> list[str]:
    return [
        name for tool in (job.caches.tools if job.caches else ()) for name in CACHE_VARIABLES[tool]
    ]


def is_reserved(name: str) -> bool:
    return name in SET_IN or name.startswith("SLURMC_")


class Reading(NamedTuple):
    use: Use
    stage: Stage
    step: Step | None = None
    exposed: bool = False  # its value ends up in a command line or a file


Readable = Word | Number | Condition | EnvEntry | None


def uses_in(items: Iterable[Readable]) -> Iterator[Use]:
    for item in items:
        if isinstance(item, Number):
            if isinstance(item.value, str):
                yield Use(item.value, item.span, required=True)
        elif isinstance(item, Condition):
            yield Use(item.name, item.span, required=False, reveals=False)
        elif isinstance(item, EnvEntry):
            yield from uses_in((*item.conditions, item.text))
        elif item:
            yield from uses([item])


def readings(job: Job) -> Iterator[Reading]:
    """Every use of a variable outside bash blocks."""
    disk, container = job.local_disk, job.container
    copies = (*disk.stage_in, *disk.stage_out) if disk else ()
    groups: list[tuple[Stage, bool, Iterable[Readable]]] = [
        (Stage.PARAMS, False, (param.default for param in job.params)),
        (Stage.RUN_DIR, True, (job.workdir, job.run_dir)),
        (Stage.LOCAL_DIR, True, (disk and disk.dir,)),
        (Stage.NETWORK, True, (job.network.interface, job.network.port)),
        (Stage.JOB, True, (job.caches.dir, job.caches.reset_when) if job.caches else ()),
        (Stage.JOB, False, job.env),
        (Stage.JOB, True, (*job.dirs, *job.preflight.paths, job.time_limit.max_requeues)),
        (Stage.JOB, True, (path for copy in copies for path in (copy.source, copy.target))),
        (
            Stage.JOB,
            True,
            (container.image, *container.mounts, *container.args) if container else (),
        ),
    ]
    for item in job.setup:
        if isinstance(item, Modules):
            groups.append((Stage.SETUP, True, (*item.use, *item.load)))
        elif isinstance(item, Activate | SetEnv):
            groups.append(
                (Stage.SETUP, False, item.entries if isinstance(item, SetEnv) else [item.target])
            )
    for stage, exposed, items in groups:
        yield from (Reading(use, stage, None, exposed) for use in uses_in(items))
    for step in job.steps:
        for stage, exposed, items in _step_groups(step):
            yield from (Reading(use, stage, step, exposed) for use in uses_in(items))


def _step_groups(step: Step) -> Iterator[tuple[Stage, bool, Iterable[Readable]]]:
    yield Stage.JOB, False, step.conditions
    launch = step.action
    if not isinstance(launch, Launch):
        yield Stage.JOB, False, step.env
        return
    yield Stage.JOB, True, (launch.stop_file, launch.reload_file)
    yield Stage.SHAPE, True, (*launch.numbers, launch.supervise and launch.supervise.retries)
    yield Stage.STEP, True, (*launch.files.values(), *launch.srun_args)
    yield Stage.TASK, True, (*launch.wrapper, launch.launcher.config, *launch.launcher.args)
    yield Stage.PROGRAM, False, step.env
    yield Stage.PROGRAM, True, launch.command


def setup_entries(job: Job) -> list[EnvEntry]:
    return [entry for item in job.setup if isinstance(item, SetEnv) for entry in item.entries]


def job_entries(job: Job) -> list[EnvEntry]:
    """Those of `setup` and the top level, which every step sees."""
    return [*setup_entries(job), *job.env]


def env_entries(job: Job) -> list[EnvEntry]:
    """Those of `setup`, the top level and the steps, in the job's order."""
    return [*job_entries(job), *(entry for step in job.steps for entry in step.env)]

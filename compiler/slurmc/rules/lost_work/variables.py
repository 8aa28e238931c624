"""A spec's variables: those that it uses and does not set, and the reverse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from slurmc.ir.job import Activate, Job, Modules, Param
from slurmc.ir.steps import Launch
from slurmc.ir.values import Bash, EnvEntry
from slurmc.ir.variables import (
    SET_IN,
    Reading,
    Stage,
    cache_variables,
    is_reserved,
    job_entries,
    readings,
    setup_entries,
    uses_in,
)
from slurmc.rules.rule import Context, Finding, rule
from slurmc.shell.text import Use
from slurmc.source.diagnostic import closest

# What a login, a site, Slurm or a launcher usually sets.
_USUAL = (
    r"HOME|USER|LOGNAME|E?UID|HOST(NAME)?|SHELL|(OLD)?PWD|LANG|TERM|RANDOM|TMP(DIR)?|\w*PATH"
    r"|\w*SCRATCH\w*|\w*WORK|WORKDIR|STORE|CFS|FAST|PROJECT(_\w+)?|VIRTUAL_ENV|\w+_(HOME|ROOT)"
    r"|(SLURMD?|SBATCH|SRUN|XDG|LC|CONDA|NERSC|CINECA|CRAY|OMPI|PMIX?|TORCHELASTIC|ROLE|GROUP"
    r"|CROSS|ACCELERATE)_\w+|\w+_VISIBLE_DEVICES|LOCAL_(WORLD_)?SIZE|OMP_NUM_THREADS"
)
# Libraries read these, so a spec has no reason to name them again.
_READ_BY_LIBRARIES = (
    r"(WANDB|HF|HUGGING_?FACE|TRANSFORMERS|TOKENIZERS|NCCL|GLOO|FI|(PY)?TORCH\w*|CUDA|HIP|OMP|MKL"
    r"|AWS|MLFLOW|COMET|VLLM|DS|ACCELERATE|TRITON|XLA|JAX)_\w+|PYTHON\w+"
)
_SETS_ANYTHING = r"(^|[\s;&|(])(source|\.|eval|module|ml|conda|spack|export +[\"$])[ $(]"
_MOST_REPORTED = 32


@rule("undefined-variable", "warning", per_scenario=False)
def undefined_variable(context: Context) -> Iterator[Finding]:
    if not (spec := context.spec):
        return
    declared, early = _declared(spec), set(_before_their_entry(spec))
    first_uses: dict[str, Reading] = {}
    for reading in readings(spec):
        name = reading.use.name
        if name in first_uses or not reading.use.required or is_reserved(name):
            continue
        is_set = name in declared and declared[name] <= reading.stage and reading.use not in early
        if not (is_set or re.fullmatch(_USUAL, name) or _may_be_set(spec, reading)):
            first_uses[name] = reading
    for name, reading in islice(first_uses.items(), _MOST_REPORTED):
        help = f"declare it under `params`, as `{name}: {{required: true}}` if it has no default"
        if name in declared:
            help = "it is set later in the job: set it earlier, or make it a param"
        elif meant := closest(name, [*declared, *SET_IN], 0.8):
            help = f"did you mean `{meant}`?"
        message = f"nothing sets `{name}` here, so the job stops unless the submitter exports it"
        yield Finding(message, reading.use.span, help)


def _declared(spec: Job) -> dict[str, Stage]:
    """The names that the spec sets for the whole job, and from which stage on."""
    late = [entry.name for entry in spec.env] + cache_variables(spec)
    late += ["NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"] if spec.network.interface else []
    early = [*(param.name for param in spec.params), *(spec.sweep.values if spec.sweep else ())]
    return (
        dict.fromkeys(late, Stage.JOB)
        | dict.fromkeys((entry.name for entry in setup_entries(spec)), Stage.SETUP)
        | dict.fromkeys(early, Stage.START)
    )


def _before_their_entry(spec: Job) -> Iterator[Use]:
    """Uses in `params` and `env` of a name that only a later entry there sets."""
    earlier = set(_declared(spec._replace(params=(), setup=(), env=())))
    entries: list[Param | EnvEntry] = [*spec.params, *job_entries(spec)]
    for entry in entries:
        text = entry.default if isinstance(entry, Param) else entry.text
        uses = uses_in([text])
        yield from (use for use in uses if use.name not in earlier and use.name != entry.name)
        earlier.add(entry.name)


def _may_be_set(spec: Job, reading: Reading) -> bool:
    name, step = reading.use.name, reading.step
    if reading.stage < Stage.SETUP:
        return False
    if any(isinstance(item, Modules | Activate) and not _is_venv(item) for item in spec.setup):
        return True
    blocks = [item for item in spec.setup if isinstance(item, Bash)]
    if step:
        blocks += [launch.before_attempt for launch in spec.launches if launch.before_attempt]
        if any(entry.name == name for entry in step.env):
            return True
    if step and isinstance(launch := step.action, Launch):
        blocks += [launch.before] if launch.before else []
        brings_its_own = (
            launch.wrapper or launch.srun_args or (spec.container and launch.in_container)
        )
        if brings_its_own and reading.stage >= Stage.TASK:
            return True
    return any(re.search(rf"\b{name}\b|{_SETS_ANYTHING}", b.code.text, re.M) for b in blocks)


def _is_venv(item: Modules | Activate) -> bool:
    return isinstance(item, Activate) and item.kind == "venv"


@rule("unused-param", "note", per_scenario=False)
def unused_param(context: Context) -> Iterator[Finding]:
    if not (spec := context.spec):
        return
    for param in spec.params:
        name = param.name
        if not (param.secret or name in spec.mentions or re.fullmatch(_READ_BY_LIBRARIES, name)):
            message = f"the spec never uses `{name}`; only a program's environment has it"
            yield Finding(message, param.span, f"pass `${{{name}}}` to the command, or remove it")

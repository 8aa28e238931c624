"""The start of a script: its header, and what it learns from its allocation and its submitter."""

from __future__ import annotations

import re

from slurmc.backend.code import Code
from slurmc.backend.shell import POSITIONAL, Shell
from slurmc.ir.job import Job, Option, Param, Sweep
from slurmc.shell.quote import quote
from slurmc.shell.text import Text, Variable
from slurmc.source.diagnostic import listed

# sbatch exports these for its options, and srun reads them as its own.
_INHERITED = {
    "SLURM_MEM_PER_CPU": "mem-per-cpu",
    "SLURM_MEM_PER_GPU": "mem-per-gpu",
    "SLURM_MEM_PER_NODE": "mem",
    "SLURM_{GPUS,TRES}_PER_TASK": None,
    "SLURM_{CPUS,NTASKS}_PER_GPU": None,
    "SLURM_GPUS": None,
    '"${!SLURM_CPU_BIND@}"': None,
    "SLURM_CPUS_PER_TASK": "cpus-per-task",
    "SLURM_DISTRIBUTION": "distribution",
    "SLURM_GPU_BIND": "gpu-bind",
    "SLURM_TRES_BIND": "tres-bind",
}


def comment(text: str) -> list[str]:
    """Lines that neither Slurm nor a linter will take for a directive."""
    lines = [
        "".join(c if c.isprintable() else " " for c in line).strip() for line in text.splitlines()
    ]
    is_directive = re.compile(r"shellcheck|slurmc:|SBATCH|!", re.IGNORECASE).match
    return [f"# {'> ' if is_directive(line) else ''}{line}".rstrip() for line in lines]


def header(job: Job, code: Code) -> None:
    code.add("#!/bin/bash", *comment(job.description))
    code.add(
        "# Compiled by slurmc. Change the spec and compile it again, rather than editing this."
    )
    for option in job.slurm.options:
        code.add(_directive(option), origin=option.span)


def _directive(option: Option) -> str:
    value = option.value
    if value is None:
        return f"#SBATCH --{option.name}"
    if re.search(r"""[\s"'#\\]""", value):
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"#SBATCH --{option.name}={value}"


def allocation(job: Job, code: Code, uses_srun: bool, rendezvous: bool) -> None:
    code.section("The allocation, as it was really given.")
    code.add("export NNODES=${SLURM_JOB_NUM_NODES:?submit this script with sbatch}")
    if job.allowed_nodes:
        allowed = f"^({'|'.join(map(str, job.node_counts))})$"
        message = f"the job has $NNODES node(s), and the spec allows {listed(job.node_counts)}"
        code.add(f'[[ $NNODES =~ {allowed} ]] || slurmc_die 2 "{message}"')
    if job.launches or "GPUS_PER_NODE" in job.mentions:
        _gpus(job, code)
    if "START_TIME" in job.mentions:
        code.add("printf -v START_TIME '%(%Y%m%d-%H%M%S)T' -1", "export START_TIME")
    # `--mem=0` sets no variable, so one that is there is another job's.
    options = {
        each.name for each in job.slurm.options if not re.fullmatch(r"0\D?", each.value or "")
    }
    if uses_srun:
        fewest = (
            """$(tr , '\\n' <<<"$SLURM_JOB_CPUS_PER_NODE" | cut -d'(' -f1 | sort -rn | tail -n 1)"""
        )
        code.add(f"SLURMC_CPUS={'$SLURM_CPUS_PER_TASK' if 'cpus-per-task' in options else fewest}")
    if uses_srun or rendezvous:
        code.add(
            'SLURMC_HOSTS=$(scontrol show hostnames "$SLURM_JOB_NODELIST") && export SLURMC_HOSTS'
        )
    if uses_srun:
        code.add("# srun would obey these, and they may come from a job that submitted this one.")
        code.command(
            ["unset", *(name for name, option in _INHERITED.items() if option not in options)]
        )
    if job.mentions & POSITIONAL:
        code.add("export SLURMC_ARGS=${*@Q}")


def _gpus(job: Job, code: Code) -> None:
    gpus, request = job.slurm.gpus_per_node, job.slurm.gpu_request
    if not gpus or request != "gpus-per-node":
        code.add(
            "# Believe SLURM_GPUS_PER_NODE only if this job asked for it, and not an outer one."
        )
        asked = '$(slurmc_ask %b) == *"gpu:$SLURM_GPUS_PER_NODE"*'
        code.add(f"[[ ${{SLURM_GPUS_PER_NODE:-}} && {asked} ]] || unset SLURM_GPUS_PER_NODE")
        code.add(
            f': "${{SLURM_GPUS_PER_NODE:={gpus.value if gpus else 0}}}" # not exported, so srun does not see it'
        )
    code.add("export GPUS_PER_NODE=${SLURM_GPUS_PER_NODE##*:}")
    if gpus:
        # A site that wants no request may not count GPUs at all.
        got = "${SLURM_GPUS_ON_NODE:-" + ("$GPUS_PER_NODE}" if request == "none" else "0}")
        code.add(f"[[ $GPUS_PER_NODE =~ ^[1-9][0-9]*$ && {got} -ge $GPUS_PER_NODE ]] ||")
        code.add(
            f'  slurmc_die 2 "the job needs $GPUS_PER_NODE GPU(s) on each node, and got {got}"'
        )


def sweep(values: Sweep, shell: Shell) -> None:
    code, stride = shell.code, values.size
    code.section("This task's values in the sweep.")
    for name, choices in values.values.items():
        stride //= len(choices)
        code.command(["SLURMC_VALUES=(", *map(quote, choices), ")"], choices[0].span)
        index = "SLURM_ARRAY_TASK_ID" + f" / {stride}" * (stride > 1) + f" % {len(choices)}"
        code.add(f'export {name}="${{SLURMC_VALUES[{index}]}}"', origin=choices[0].span)
        shell.defined.add(name)


def params(job: Job, shell: Shell) -> None:
    if job.params:
        shell.code.section("Params: set one in the environment of sbatch to change it.")
    for param in job.params:
        shell.code.add(*comment(param.description))
        if not (job.sweep and param.name in job.sweep.values):
            _param_value(param, shell)
        _param_checks(param, shell.code)
        shell.defined.add(param.name)


def _param_value(param: Param, shell: Shell) -> None:
    name, default = param.name, param.default
    if param.required and not default:
        message = f"{name} is required: export it before you run sbatch"
        shell.code.add(f'[[ -n ${{{name}:-}} ]] || slurmc_die 2 "{message}"', origin=param.span)
    elif default and default.literal is None:
        with shell.code.block(f"if [[ ! -v {name} ]]; then", "fi", param.span):
            shell.inner().need(default)
            shell.code.add(f"export {name}={quote(default)}", origin=default.span)
    else:
        # Only `${NAME-default}` lets a value that was set to empty stay empty.
        value = Text(
            (Variable(name, param.span, "-", default.parts if default else ()),), param.span
        )
        shell.code.add(f"export {name}={quote(value)}", origin=param.span)


def _param_checks(param: Param, code: Code) -> None:
    name = param.name
    given = "" if param.secret else f", not '${name}'"
    if param.choices:
        may_be_empty = not (param.required or (param.default and param.default.literal != ""))
        choices = [*map(quote, param.choices), *(['""'] if may_be_empty else [])]
        tests = " || ".join(f"${name} == {choice}" for choice in dict.fromkeys(choices))
        message = quote(f"{name} must be {listed(choice.literal for choice in param.choices)}")
        code.add(f'[[ {tests} ]] || slurmc_die 2 {message}"{given}"', origin=param.span)
    elif param.type == "int":
        message = f"{name} must be a whole number{given}"
        code.add(f'[[ ${name} =~ ^(-?[0-9]+)?$ ]] || slurmc_die 2 "{message}"', origin=param.span)
    if param.type == "bool":
        code.add(f"slurmc_bool {name}", origin=param.span)
    elif param.type == "words":
        code.add(f'slurmc_split {name} "${name}"', origin=param.span)

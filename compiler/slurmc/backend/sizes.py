"""A launched step's nodes, workers and batch, which the job works out from its allocation."""

from __future__ import annotations

from slurmc.backend.shell import Shell
from slurmc.ir.job import Job
from slurmc.ir.steps import Launch, Step
from slurmc.ir.variables import BATCH_NAMES, PARALLEL_NAMES
from slurmc.launch import LAUNCHERS

_BATCH_ARGUMENTS = {"global": "target", "tokens": "target"}


def can_fail(launch: Launch) -> bool:
    """Whether the allocation or a variable can make the sizes wrong, so that they need checks."""
    by_variable = launch.procs_per_node and isinstance(launch.procs_per_node.value, str)
    return bool(launch.nodes or launch.parallel or launch.batch or by_variable)


def variables(step: Step, launch: Launch) -> list[str]:
    """Those that `write` sets."""
    names = ["NNODES"] * bool(launch.nodes or launch.launcher.type == "none") + [
        "SLURMC_PROCS",
        "WORLD_SIZE",
    ]
    names += [name for name in PARALLEL_NAMES.values() if launch.parallel or name in step.mentions]
    if launch.parallel or launch.batch or "DATA_PARALLEL" in step.mentions:
        names.append("DATA_PARALLEL")
    return names + list(BATCH_NAMES if launch.batch else ())


def write(job: Job, step: Step, launch: Launch, shell: Shell, keyword: str) -> None:
    """`keyword` is how the variables are declared."""
    code, names = shell.code, variables(step, launch)
    prefix = f"step {step.name}"
    if launch.nodes:
        code.add(f"{keyword} NNODES={shell.number(launch.nodes)}")
        message = f"{prefix} needs $NNODES nodes, and the job has $SLURM_JOB_NUM_NODES"
        code.add(f'((NNODES <= SLURM_JOB_NUM_NODES)) || slurmc_die 2 "{message}"')
    if launch.launcher.type == "none":
        code.add(f"{keyword} NNODES=1 SLURMC_PROCS=1 WORLD_SIZE=1")
    else:
        default = (
            "$GPUS_PER_NODE"
            if job.slurm.gpus_per_node
            else "$((GPUS_PER_NODE ? GPUS_PER_NODE : 1))"
        )
        code.add(
            f"{keyword} SLURMC_PROCS={shell.number(launch.procs_per_node) if launch.procs_per_node else default}"
        )
        code.add(f"{keyword} WORLD_SIZE=$((NNODES * SLURMC_PROCS))")
        if not LAUNCHERS[launch.launcher.type].SPAWNS_WORKERS:
            message = f"{prefix} has $SLURMC_PROCS tasks on each node and $SLURMC_CPUS CPUs: raise cpus_per_node"
            code.add(f'((SLURMC_PROCS <= SLURMC_CPUS)) || slurmc_die 2 "{message}"')
    sizes = {kind: shell.number(number) for kind, number in launch.parallel.items()}
    if assigned := [
        f"{name}={sizes.get(kind, 1)}" for kind, name in PARALLEL_NAMES.items() if name in names
    ]:
        code.command([keyword, *assigned])
    model = [kind for kind in sizes if kind != "expert"]
    for kinds in filter(None, (model, ["expert"] * ("expert" in sizes))):
        product = " * ".join(PARALLEL_NAMES[kind] for kind in kinds)
        shown = " x ".join(f"{kind} ${PARALLEL_NAMES[kind]}" for kind in kinds)
        code.add(f"((WORLD_SIZE % {f'({product})' if kinds[1:] else product} == 0)) ||")
        code.add(
            f'  slurmc_die 2 "{prefix} has $WORLD_SIZE workers, which is not a multiple of {shown}"'
        )
    if "DATA_PARALLEL" in names:
        divisions = "".join(f" / {PARALLEL_NAMES[kind]}" for kind in model)
        code.add(
            f"{keyword} DATA_PARALLEL={f'$((WORLD_SIZE{divisions}))' if model else '$WORLD_SIZE'}"
        )
    if launch.batch:
        numbers, tolerance, _ = launch.batch
        arguments = [
            f"{_BATCH_ARGUMENTS.get(key, key)}={shell.number(number, quoted=True)}"
            for key, number in numbers.items()
            if key != "seq_len" or "tokens" in numbers
        ]
        code.command(["slurmc_batch", *arguments, *[f"tolerance={tolerance}"] * bool(tolerance)])

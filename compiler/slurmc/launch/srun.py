"""No launcher but srun: each task is a worker."""

from slurmc.ir.steps import Launch
from slurmc.launch.base import Plan

SPAWNS_WORKERS = False
OWN_FLAGS: frozenset[str] = frozenset()


def plan(launch: Launch) -> Plan:
    ranks = "export RANK=$((NODE_RANK * SLURMC_PROCS + SLURM_LOCALID)) LOCAL_RANK=$SLURM_LOCALID"
    return Plan(in_task=(ranks, "export LOCAL_WORLD_SIZE=$SLURMC_PROCS"))

"""One process, on the first node."""

from slurmc.ir.steps import Launch
from slurmc.launch.base import Plan

SPAWNS_WORKERS = False
OWN_FLAGS: frozenset[str] = frozenset()


def plan(launch: Launch) -> Plan:
    return Plan(in_task=("export RANK=0 LOCAL_RANK=0",))

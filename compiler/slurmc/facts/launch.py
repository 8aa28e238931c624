"""How a process starts its workers."""

from __future__ import annotations

from typing import Literal, NamedTuple

from slurmc.facts.fact import Fact, Setting
from slurmc.facts.process import Process
from slurmc.facts.value import Value

# "direct" is a program with no launcher: each task of its srun, if it has one, is a worker.
LauncherName = Literal["torchrun", "accelerate", "deepspeed", "direct"]


class Launch(NamedTuple):
    """What the launcher believes, which `process.placement` may contradict."""

    process: Process
    launcher: LauncherName
    program: tuple[Value, ...]  # the script or module, and its arguments
    nodes: Setting[int]
    workers_per_node: Fact[int]
    world_size: Fact[int]
    rendezvous: Setting[str]  # "static", "c10d", ...
    node_rank: Setting[Value]
    address: Setting[Value]  # without the port
    port: Setting[Value]

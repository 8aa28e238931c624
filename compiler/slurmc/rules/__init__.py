"""The rules, by topic. Each has a page in `pages/`."""

from slurmc.rules import (
    batch,
    configs,
    directives,
    layout,
    lost_work,
    network,
    shell,
    slurm,
    topology,
)

RULES = (
    *directives.RULES,
    *slurm.RULES,
    *shell.RULES,
    *topology.RULES,
    *network.RULES,
    *configs.RULES,
    *layout.RULES,
    *batch.RULES,
    *lost_work.RULES,
)

"""Each mistake of the jobs that the reference specs replace is found when it is put back."""

import shutil
from pathlib import Path

import pytest

import slurmc

SPECS = Path(__file__).parents[1] / "specs"
THREE_NODES = {"slurm.nodes": 3, "allowed_nodes": None}


@pytest.mark.parametrize(
    ("spec", "overrides", "rule"),
    [
        ("frontier-megatron", {"slurm.partition": "batch"}, "site-limit"),
        ("aws-pretrain", THREE_NODES, "global-batch-mismatch"),
        ("aws-single-node", {"slurm.account": "{FILL}"}, "placeholder"),
        ("aws-single-node", {"env.CUDA_LAUNCH_BLOCKING": 1}, "debug-setting-in-long-job"),
        ("accelerate-grpo", THREE_NODES | {"steps.train.batch.global": 24}, "grpo-generations"),
        ("frontier-finetune", {"slurm.constraint": None}, "local-disk-constraint"),
        ("frontier-finetune", {"local_disk.stage_out": None}, "checkpoint-not-copied"),
    ],
)
def test_one_mistake_gets_one_finding(spec, overrides, rule):
    found = slurmc.lint(SPECS / f"{spec}.yaml", overrides=overrides, shellcheck=False).diagnostics
    assert [(each.rule, each.severity != "note") for each in found] == [(rule, True)]


def test_a_two_node_accelerate_config_on_four_nodes(tmp_path):
    shutil.copytree(SPECS, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "configs/accelerate-zero3.yaml").open("a") as config:
        config.write("num_machines: 2\nnum_processes: 16\n")
    [found] = slurmc.lint(tmp_path / "accelerate-grpo.yaml", shellcheck=False).diagnostics
    assert (found.rule, found.severity) == ("accelerate-node-mismatch", "warning")
    assert "nodes=4" in found.message

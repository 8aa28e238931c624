"""The five reference specs run to the end, with stand-ins for programs, modules and data."""

import json
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.cluster

SPECS = Path(__file__).parents[2] / "specs"
SITE = """
module() { echo "$*" >>"$REPORTS/modules"; }
export -f module
export PATH=$PWD/bin:$PATH REPORTS=$PWD PROJECT=$PWD WORKSPACE=$PWD
scontrol create PartitionName=extended Nodes=ALL
mkdir logs  # which Slurm before 23.02 does not make
"""


@pytest.fixture(autouse=True)
def site(cluster):
    shutil.copytree(SPECS, cluster.folder, dirs_exist_ok=True)
    cluster.write(".venv/bin/activate", "VIRTUAL_ENV=$PWD/.venv")
    cluster.write("bin/conda", """#!/bin/sh\necho 'conda() { CONDA_PREFIX=$2$NEVER_SET; }'""")
    cluster.write("miniconda/etc/profile.d/conda.sh", ":")


def run(cluster, name, before="", options="", nodes=2):
    cluster.compile(cluster.folder / f"{name}.yaml")
    cluster.sh(f"{SITE}{before}\nrun --output=log-%j --error=log-%j {options} job.sh", nodes=nodes)
    assert cluster.status() == 0


def flag(report, name):
    return report["argv"][report["argv"].index(name) + 1]


def test_frontier_finetune(cluster):
    cluster.write("models/small-instruct/weights", "weights")
    cluster.write("data/questions/test.json", "[]")
    cluster.stand_in("train.py")
    cluster.stand_in("scripts/answer.py")
    cluster.write(
        "scripts/finetune.py",
        cluster.read("train.py")
        + "local = Path(os.environ['LOCAL_DIR'])\n"
        + "(local / 'checkpoints').mkdir(exist_ok=True)\n"
        + "(local / 'checkpoints' / os.environ['RANK']).write_text((local / 'model/weights').read_text())\n",
    )
    run(cluster, "frontier-finetune")
    assert [len(cluster.reports(program=p)) for p in ("train.py", "answer.py", "finetune.py")] == [
        16
    ] * 3
    reports = cluster.reports(program="finetune.py")
    assert flag(reports[0], "--gradient_accumulation_steps") == "4"
    assert [report["env"].get("WANDB_MODE") for report in reports[7:9]] == ["disabled", None]
    env = reports[9]["env"]
    assert (env["GLOO_SOCKET_IFNAME"], env["SLURM_CPUS_PER_TASK"]) == ("hsn0", "7")
    assert env["TRITON_CACHE_DIR"] == "/mnt/bb/root/slurmc-1/cache/triton"
    assert env["CONDA_PREFIX"].endswith("/envs/torch-rocm")
    assert [cluster.read(f"checkpoints/small-instruct-1/{rank}") for rank in range(16)] == [
        "weights"
    ] * 16
    assert "load PrgEnv-gnu/8.6.0 rocm/6.3.1" in cluster.read("modules")


def test_frontier_megatron(cluster):
    cluster.stand_in("pretrain_gpt_deepspeed.py")
    cluster.write("bin/rocprof", '#!/bin/sh\ntouch "$3"; shift 3; exec "$@"')
    run(cluster, "frontier-megatron", options="--exclusive")
    reports = cluster.reports()
    assert len(reports) == len(cluster.files("logs/profiles/*")) == 16
    assert (flag(reports[0], "--global-batch-size"), reports[0]["env"]["GRAD_ACCUM"]) == (
        "160",
        "80",
    )
    assert (
        json.loads(Path(flag(reports[0], "--deepspeed_config")).read_text())["train_batch_size"]
        == 160
    )


@pytest.mark.frameworks
def test_aws_pretrain(cluster):
    cluster.stand_in("pretrain/fsdp.py")
    cluster.write("bin/nvidia-smi", "#!/bin/sh")
    run(cluster, "aws-pretrain", nodes=4)
    reports = cluster.reports()
    assert [flag(reports[-1], name) for name in ("--batch_size", "--grad_accum", "--peak_lr")] == [
        "4",
        "1",
        "3e-4",
    ]
    assert (len(reports), reports[-1]["env"]["GLOO_SOCKET_IFNAME"]) == (32, "enp73s0")


@pytest.mark.frameworks
@pytest.mark.parametrize(("nodes", "accum"), [(2, "4"), (4, "2")])
def test_accelerate_grpo(cluster, nodes, accum):
    cluster.stand_in("grpo.py")
    cluster.write("bin/uv", '#!/bin/sh\nshift; exec "$@"')
    given = "export CACHE_BASE=/mnt/cache DS_ACCELERATOR=cpu DEBUG=1 RESUME='step 5' MODULES='a b'"
    run(cluster, "accelerate-grpo", given, f"--nodes={nodes}", nodes)
    reports = cluster.reports()
    last, env = reports[-1], reports[-1]["env"]
    assert (len(reports), env["WORLD_SIZE"]) == (8 * nodes, str(8 * nodes))
    assert (
        flag(last, "--gradient_accumulation_steps"),
        flag(last, "--resume_from_checkpoint"),
    ) == (accum, "step 5")
    assert (env["MASTER_ADDR"], env["NCCL_DEBUG"], env["ACCELERATE_USE_DEEPSPEED"]) == (
        "10.77.1.1",
        "INFO",
        "true",
    )
    assert len(cluster.files("logs/run-1-*/train-node*.log")) == nodes
    assert cluster.read("modules") == "load a b\n"


def test_aws_single_node(cluster):
    cluster.stand_in("diffusion.py")
    run(cluster, "aws-single-node", options="--account=mine")
    reports = cluster.reports()
    assert [report["env"]["LOCAL_RANK"] for report in reports] == list("01234567")
    assert (flag(reports[0], "--name"), reports[0]["env"]["SLURM_CPUS_PER_TASK"]) == ("run-1", "6")
    assert "--resume" not in reports[0]["argv"]

import pytest

from tests.trainings import (
    ACCELERATE,
    accelerate_yaml,
    ds_json,
    findings,
    script,
    spec,
    torchrun,
    verdict,
    versions,
)

LAUNCH = "accelerate launch --config_file accelerate.yaml"
NODES = "accelerate-node-mismatch"
INVALID = "error invalid-accelerate-config"
PLAIN_DS = "t.py --deepspeed_config ds.json"
TRAINER = "t.py --deepspeed ds.json"
WITH_FILE = "{deepspeed_config_file: ds.json%s}"


def launched(flags="", nodes=2, srun="srun", mode="MULTI_GPU", machines=2, processes=16, **keys):
    config = accelerate_yaml(mode, num_machines=machines, num_processes=processes, **keys)
    return script(f"{srun} {LAUNCH} {flags} t.py", nodes) | config


def step(nodes=1, top="", **keys):
    return spec("python t.py", ACCELERATE, nodes, top=top) | accelerate_yaml(**keys)


def deepspeed(launcher, **options):
    block = f"{{deepspeed_multinode_launcher: {launcher}, deepspeed_hostfile: h}}"
    return launched(mode="DEEPSPEED", deepspeed_config=block, **options)


def zero(**keys):
    return torchrun(PLAIN_DS) | ds_json(zero_optimization=keys)


CASES = {
    # accelerate's counts.
    "a 2-node config on 4": (step(4, num_machines=2, num_processes=16), f"warning {NODES}"),
    "at one allowed count": (step(2, "allowed_nodes: [2, 4]", num_machines=2), f"warning {NODES}"),
    "a config that agrees": (step(2, num_machines=2, num_processes=16), ""),
    "a config without them": (step(4), ""),
    "no config": (spec("python t.py", "accelerate", 4), ""),
    "too few machines": (launched(nodes=4), f"error {NODES}"),
    "too many machines": (launched(nodes=1, srun=""), f"error {NODES}"),
    "overridden": (launched("--num_machines 4 --num_processes 32", 4), f"note {NODES}"),
    "a subset of the nodes": (launched(nodes=4, srun="srun -N2"), ""),
    "nodes given at submission": (launched(nodes=0), ""),
    "no srun is another fault": (launched(srun="", machines=1, processes=8), ""),
    "flags may be hidden": (launched("$MORE", 4), ""),
    "processes for one node": (launched(processes=8), f"error {NODES}"),
    "processes that do not divide": (launched(processes=15), f"error {NODES}"),
    "too many processes": (launched(processes=32), f"error {NODES}"),
    "idle on one node": (launched(nodes=1, machines=1, processes=4), f"warning {NODES}"),
    "one process": (launched(nodes=1, machines=1, processes=1), ""),
    "set aside for vLLM": (launched("grpo.py --use_vllm", processes=14), ""),
    "chosen GPUs": (launched(processes=4, gpu_ids="0,1"), ""),
    "the default config may know": (script("srun accelerate launch t.py", 2), f"warning {NODES}"),
    # accelerate's keys.
    "one process for a spec": (step(mode="MULTI_CPU"), "error accelerate-single-process"),
    "a bare NO, once": (step(mode="NO"), "error accelerate-single-process"),
    "one process is wanted": (
        spec("python t.py", ACCELERATE, gpus=1) | accelerate_yaml("'NO'"),
        "",
    ),
    "a flag sets the mode": (launched("--multi_gpu", mode="'NO'"), ""),
    "an unknown mode": (step(mode="multi_gpu"), INVALID),
    "a bare no": (step(mixed_precision="no"), INVALID),
    "a quoted no": (step(mixed_precision="'no'"), ""),
    "a misplaced key": (step(zero_stage=2), INVALID),
    "a key of a later release": (step(quantum=1), "warning invalid-accelerate-config"),
    "a nested key": (step(fsdp_config="{anything: 1}"), ""),
    "no mode": (step() | {"accelerate.yaml": "use_cpu: false"}, INVALID),
    "a misspelt mode key, once": (step() | {"accelerate.yaml": "distributed_typ: FSDP"}, INVALID),
    "no process count": (script(f"{LAUNCH} t.py") | accelerate_yaml(), INVALID),
    "beside a DeepSpeed file": (
        step(
            mode="DEEPSPEED", deepspeed_config=WITH_FILE % ", zero_stage: 2", mixed_precision="bf16"
        ),
        "error accelerate-ds-duplicate-keys",
    ),
    "allowed beside it": (
        step(mode="DEEPSPEED", deepspeed_config=WITH_FILE % ", zero3_init_flag: true"),
        "",
    ),
    # The deepspeed launcher.
    "pdsh": (deepspeed("pdsh"), "error ssh-launcher-under-srun"),
    "pdsh by default": (launched(mode="DEEPSPEED"), "error ssh-launcher-under-srun"),
    "standard": (deepspeed("standard"), ""),
    "nossh": (deepspeed("nossh"), ""),
    "pdsh from the batch shell": (deepspeed("pdsh", srun=""), ""),
    "pdsh on one node": (deepspeed("pdsh", nodes=1, machines=1, processes=8), ""),
    "pdsh in a spec": (
        step(2, mode="DEEPSPEED", deepspeed_config="{deepspeed_multinode_launcher: pdsh}"),
        "",
    ),
    "pdsh in a spec, with an old accelerate": (
        step(2, mode="DEEPSPEED", deepspeed_config="{deepspeed_multinode_launcher: pdsh}")
        | versions(accelerate="1.4"),
        "error ssh-launcher-under-srun",
    ),
    "under srun": (script("srun deepspeed -H h t.py", 2), "error ssh-launcher-under-srun"),
    "without ssh": (script("srun deepspeed -H h --no_ssh t.py", 2), ""),
    "in a spec": (spec("python t.py", "deepspeed", 2), ""),
    "no hostfile": (script("deepspeed t.py", 2), "warning deepspeed-hostfile"),
    "no hostfile under srun": (script("srun deepspeed t.py", 2), "warning deepspeed-hostfile"),
    "no hostfile for accelerate": (
        launched(srun="", mode="DEEPSPEED"),
        "warning deepspeed-hostfile",
    ),
    "one node": (script("deepspeed t.py"), ""),
    # DeepSpeed's keys.
    "misspelt": (zero(stage3_max_live_paramters=1), "error unknown-deepspeed-key"),
    "misspelt and auto": (zero(reduce_bucket_sze="auto"), "warning unknown-deepspeed-key"),
    "misspelt in a heredoc": (
        torchrun(
            "t.py --deepspeed_config $F",
            before='F=ds.$SLURM_JOB_ID.json\ncat >$F <<E\n{"zero_optimization": {"stge": $S}}\nE',
        ),
        "error unknown-deepspeed-key",
    ),
    "misspelt at the top, once": (
        torchrun(f"{TRAINER} --output_dir o") | ds_json(stage=None, zero_optimisation={}),
        "warning unknown-deepspeed-key",
    ),
    "misplaced": (zero(gradient_clipping=1), "error unknown-deepspeed-key"),
    "of another release": (zero(hyperdrive=True), "warning unknown-deepspeed-key"),
    "the program's own key": (torchrun(PLAIN_DS) | ds_json(comment="ours"), ""),
    "no such stage": (zero(stage=4), "error invalid-deepspeed-config"),
    "no ZeRO block": (
        torchrun(f"{TRAINER} --output_dir o") | ds_json(stage=None),
        "error invalid-deepspeed-config",
    ),
    "perhaps not the Trainer": (torchrun(TRAINER) | ds_json(stage=None), ""),
    "no ZeRO block is needed": (torchrun(PLAIN_DS) | ds_json(stage=None), ""),
    # Precision.
    "both in the JSON": (
        torchrun(PLAIN_DS) | ds_json(fp16={"enabled": True}, bf16={"enabled": True}),
        "error fp16-with-bf16",
    ),
    "both as flags": (
        torchrun("pretrain_gpt.py --micro-batch-size 1 --fp16 --bf16"),
        "error fp16-with-bf16",
    ),
    "one each, once": (
        torchrun(f"{TRAINER} --output_dir o --bf16") | ds_json(fp16={"enabled": True}),
        "error fp16-with-bf16",
    ),
    "one turned off": (torchrun(f"{TRAINER} --bf16 True --fp16 False") | ds_json(), ""),
    "auto": (torchrun(f"{TRAINER} --bf16") | ds_json(fp16={"enabled": "auto"}), ""),
    # Files.
    "missing": (spec("python t.py", ACCELERATE), "warning missing-config"),
    "on the cluster": (spec("python t.py", "{type: accelerate, config: /cluster/a.yaml}"), ""),
    "a missing JSON": (spec(f"python {TRAINER}"), ""),
    "missing for a script": (script(f"{LAUNCH} t.py"), ""),
    "bad YAML": (step() | {"accelerate.yaml": "a: [b"}, "error malformed-config"),
    "empty YAML": (step() | {"accelerate.yaml": ""}, "error malformed-config"),
    "not text": (step() | {"accelerate.yaml": b"a: \xff"}, "error malformed-config"),
    "a comment for the Trainer": (
        torchrun(TRAINER) | {"ds.json": "{ // c\n}"},
        "error malformed-config",
    ),
    "a comment for DeepSpeed": (torchrun(PLAIN_DS) | {"ds.json": "{ // c\n}"}, ""),
    "a program's own config": (
        torchrun("t.py --config c.yaml") | {"c.yaml": "a: [b"},
        "warning malformed-config",
    ),
    "data, and not a config": (script("python score.py rows.json") | {"rows.json": "[1]\n[2]"}, ""),
    "written from unknown text": (torchrun(TRAINER, before="cat >ds.json <<E\n{$KEYS}\nE"), ""),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_verdict(tmp_path, files, expected):
    assert verdict(tmp_path, files) == expected


def test_a_node_mismatch_shows_both_ends(tmp_path):
    (found,) = findings(tmp_path, step(4, num_machines=2))
    ends = [
        (end.span.source.name.rpartition("/")[2], end.span.text) for end in (found, *found.related)
    ]
    assert ends == [("accelerate.yaml", "2"), ("job.yaml", "4")]

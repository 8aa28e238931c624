from string import ascii_lowercase

import pytest

from slurmc.report.text import full
from tests.linting import lint_files
from tests.rules.jobs import findings, script, settings, severities, spec

RUN = "python train.py"
KEY = "0a1b2c3d4e" * 4
DISK = "local_disk:\n  dir: /scratch"
SAVE = f"{RUN} --output_dir ${{LOCAL_DIR}}/out"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (spec(account="<account>"), "error"),
        (spec(partition='"{{ partition }}"'), "error"),
        (spec(comment='"{FILL}"'), "warning"),
        (spec("workdir: /path/to/repo"), "warning"),
        (spec("params: {DATA: CHANGEME}", command=RUN + " ${DATA} ${DATA}"), "warning"),
        (spec(command=RUN + " --data={FILL}"), "warning"),
        (script("-N1", "export DATA=/path/to/data", RUN + " $DATA"), "warning"),
        (script("-N1", "srun --comment {FILL} " + RUN), "warning"),
        (script("--account={account} --job-name={{name}}", RUN), ""),
        (script("-N1", 'sed "s/{FILL}/x/" in > out', RUN), ""),
        (spec(command=RUN + " '<eos>' ckpt-{step} '<pad_token>' --fill_value 1 ${YOUR_X:-1}"), ""),
        (spec(command=RUN + " --dataset todo_lists --filler '{filler}'"), ""),
    ],
)
def test_placeholders(tmp_path, files, expected):
    assert severities(tmp_path, "placeholder", files) == expected


@pytest.mark.parametrize(
    "files",
    [
        spec(f"env: {{WANDB_API_KEY: {KEY}}}"),
        spec(f"params:\n  WANDB_API_KEY:\n    default: {KEY}"),
        spec(command=f"{RUN} --hub_token {KEY}"),
        spec("extends: base.yaml") | {"base.yaml": f"slurmc: 1\nenv: {{HF_TOKEN: {KEY}}}"},
        script("-N1", f"wandb login {KEY}"),
        script("-N1", f'export HF_TOKEN="${{HF_TOKEN:-{KEY}}}"'),
        script("-N1", f"# hf_{KEY}"),
        script("-N1", "export HF_TOKEN=hf_" + ascii_lowercase),
    ],
)
def test_secret_is_found_and_not_shown(tmp_path, files):
    found = findings(tmp_path, "hardcoded-secret", files)
    assert len(found) == 1
    assert KEY[:10] not in full(found)


def test_another_rules_finding_does_not_show_a_secret(tmp_path):
    found = lint_files(tmp_path, script("-N1", f"{RUN} --hub_token {KEY} --data /path/to/data"))
    assert {each.rule for each in found} >= {"hardcoded-secret", "placeholder"}
    assert KEY[:10] not in full(found)


@pytest.mark.parametrize(
    "files",
    [
        script("-N1", "export HF_TOKEN=$(cat ~/.token)"),
        script("-N1", "export HF_TOKEN=hf_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"),
        script("-N1", "export WANDB_API_KEY=put-the-key-of-the-team-in"),
        script("-N1", "source secrets.sh") | {"secrets.sh": f"export HF_TOKEN={KEY}"},
        spec(f"env: {{REVISION: {KEY}, TOKENIZER: meta-llama/Llama-3.1-8B-Instruct}}"),
    ],
)
def test_not_a_secret(tmp_path, files):
    assert severities(tmp_path, "hardcoded-secret", files) == ""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (spec("env: {TORCH_DISTRIBUTED_DEBUG: DETAIL}", time="3h"), "warning"),
        (spec("env: {CUDA_LAUNCH_BLOCKING: 1}", time="2h"), ""),
        (spec("env: {CUDA_LAUNCH_BLOCKING: 1}", time=None), ""),
        (spec("env: {CUDA_LAUNCH_BLOCKING: 0, NCCL_DEBUG: INFO}", time="3d"), ""),
        (spec("params: {D: 0}\nenv: {CUDA_LAUNCH_BLOCKING: {value: 1, when: D}}", time="3d"), ""),
        (script("-t3-0", "# It hangs without this.", "export CUDA_LAUNCH_BLOCKING=1", RUN), "note"),
    ],
)
def test_debug_settings(tmp_path, files, expected):
    assert severities(tmp_path, "debug-setting-in-long-job", files) == expected


def copied(source, nodes="all"):
    return f"{DISK}\n  stage_out: [{{from: {source}, to: results, from_nodes: {nodes}}}]"


def saving_step(more=""):
    return f"  - name: keep\n    run: cp -r $LOCAL_DIR/out .\n{more}"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (spec(DISK, command=SAVE), "error"),
        (spec(copied("output"), command=SAVE), "error"),
        (spec(DISK, command=RUN + " trainer.save_dir=${LOCAL_DIR}"), "error"),
        (spec(command=RUN + " --save=/tmp/run"), "warning"),
        (spec(DISK, command=SAVE, step=saving_step()), "warning"),
        (spec(DISK, command=SAVE, step=saving_step("    always: true")), ""),
        (spec(copied("out/"), command=SAVE), ""),
        (spec(copied("."), command=SAVE), ""),
        (spec(copied("out/final"), command=SAVE), ""),
        (spec(DISK, command=RUN + " --data ${LOCAL_DIR}/data --output_dir out"), ""),
        (spec(copied("out", "first"), command=SAVE + " --fsdp full_shard", nodes=2), "warning"),
        (spec(copied("out", "first"), command=SAVE + " --fsdp full_shard"), ""),
        (spec(copied("out", "first"), command=SAVE, nodes=2), ""),
    ],
)
def test_checkpoints(tmp_path, files, expected):
    assert severities(tmp_path, "checkpoint-not-copied", files) == expected


def cache(folder, nodes=2):
    return spec(nodes=nodes, step=f"    env:\n      TRITON_CACHE_DIR: {folder}")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (cache("/lustre/orion/x") | settings("site: frontier"), "warning"),
        (cache("~/triton"), "note"),
        (cache("~/triton", nodes=1), ""),
        (cache("~/triton/${RANK}"), ""),
        (cache("/scratch/triton"), ""),
        (spec("env: {HF_HOME: /lustre/hf}", nodes=2), ""),
    ],
)
def test_shared_cache(tmp_path, files, expected):
    assert severities(tmp_path, "shared-cache", files) == expected


@pytest.mark.parametrize(
    ("top", "word", "expected"),
    [
        ("", "${DATA} ${DATA}", "warning"),
        ("setup: [{venv: .venv}, {run: nvidia-smi}]", "${DATA}", "warning"),
        ("workdir: ${DATA}\nenv: {DATA: x}", "", "warning"),
        ("", "${DATA:-x} ${DATA:+--data ${DATA}} $@", ""),
        ("", "${HOME} ${SCRATCH} ${SLURM_JOB_ID} ${RANK}", ""),
        ("env: {DATA: x}", "${DATA}", ""),
        ("sweep: {params: {DATA: [a, b]}}", "${DATA}", ""),
        ("setup: [{source: env.sh}]", "${DATA}", ""),
        ("setup: [{modules: data}]", "${DATA}", ""),
        ("setup: [{run: DATA=x}]", "${DATA}", ""),
        ("setup: [{run: . ./env.sh}]", "${DATA}", ""),
        ("container: {runtime: apptainer, image: x.sif}", "${DATA}", ""),
    ],
)
def test_undefined_variable(tmp_path, top, word, expected):
    files = spec(top, command=f"{RUN} {word}")
    assert severities(tmp_path, "undefined-variable", files) == expected


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("params: {LR: 1}", "note"),
        ("params: {LR: 1}\nsetup: [{run: echo $LR}]", ""),
        ("params: {FAST: 1}\nenv: {MODE: {value: x, when: FAST}}", ""),
        ("params: {WANDB_PROJECT: x, PASS: {secret: true}}", ""),
    ],
)
def test_unused_param(tmp_path, top, expected):
    assert severities(tmp_path, "unused-param", spec(top)) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("train.py", "warning"),
        ("-m pkg.train", "warning"),
        ("./train.py", ""),
        ("python -m pkg.train", ""),
        ("${HOME}/train.py", ""),
        ("tune run", ""),
    ],
)
def test_missing_interpreter(tmp_path, command, expected):
    assert severities(tmp_path, "missing-interpreter", spec(command=command)) == expected


@pytest.mark.parametrize(
    ("top", "path", "expected"),
    [
        ("", "STOP", ["warning"]),
        ("params: {OUT: /out}\nenv: {LOGS: '${OUT}/logs'}", "${LOGS}/STOP", ["warning"]),
        ("workdir: runs/${A}", "/shared/STOP", ["warning"]),
        ("workdir: runs/${A}", "STOP", []),
        ("", "STOP-${A}", []),
        ("", "${RUN_DIR}/STOP", []),
        ("", "STOP-${SLURM_ARRAY_TASK_ID}", []),
        ("params: {A: 1, OUT: 'out/${A}'}\nenv: {LOGS: '${OUT}/logs'}", "${LOGS}/STOP", []),
        ("setup: [{run: 'cd \"$A\"'}]", "STOP", []),
        ("  max_parallel: 1", "STOP", []),
    ],
)
def test_a_stop_file_in_a_sweep(tmp_path, top, path, expected):
    text = (
        f"slurmc: 1\nslurm: {{nodes: 1, time: 1h}}\nsweep:\n  params: {{A: [1, 2]}}\n{top}\n"
        f"steps: [{{name: a, launcher: none, command: work, stop_file: '{path}'}}]"
    )
    found = lint_files(tmp_path, {"job.yaml": text})
    assert [each.message for each in found if each.severity == "error"] == []
    assert [each.severity for each in found if each.rule == "shared-stop-file"] == expected

"""Steps in real Apptainer. Pyxis needs a Slurm plugin, so only its options are checked."""

import shutil
import tempfile
from pathlib import Path

import pytest

import slurmc
from tests.cluster.harness import CONDA, Cluster

AWKWARD = "a \"b\" 'c' $(touch ran) `touch ran` $HOME\nline"


@pytest.fixture
def open_cluster():
    """In a folder that an ordinary user can write: Apptainer does not run here as root."""
    folder = Path(tempfile.mkdtemp(dir="/var/tmp"))
    folder.chmod(0o777)
    yield Cluster(folder)
    shutil.rmtree(folder)


@pytest.mark.cluster
@pytest.mark.conda
def test_a_step_in_apptainer_gets_its_variables_mounts_and_ranks(open_cluster):
    cluster = open_cluster
    cluster.write(
        "image/.singularity.d/env/90-environment.sh",
        "export GIVEN=image ONLY_IMAGE=yes PATH=/image/bin:/usr/bin",
    )
    for name in ("bin", "lib", "lib64"):
        (cluster.folder / "image" / name).symlink_to(f"usr/{name}")
    cluster.write("given", AWKWARD)
    cluster.write("data/file", "mounted")
    cluster.write(
        "worker.sh",
        """
        printf '%s|' "$RANK" "$LOCAL_RANK" "$ONLY_IMAGE" "$PATH" "$(</data/file)" "$GIVEN" "$1" >"$LOCAL_DIR/out/$RANK"
        ((RANK < 3)) || { sleep 3; exit 7; }
        """,
    )
    cluster.run(
        """
        params: {GIVEN: unused}
        env: {PATH: {prepend: /spec/bin}}
        container: {runtime: apptainer, image: image, mounts: [/usr, "data:/data:ro"]}
        local_disk: {dir: /mnt, stage_out: [{from: out, to: saved}]}
        dirs: ["${LOCAL_DIR}/out"]
        steps:
          - {name: outside, launcher: none, container: false, command: test ! -e /data/file}
          - {name: inside, launcher: srun, command: "bash worker.sh ${GIVEN}"}
        """,
        f"""
        export PATH={CONDA}/bin:/usr/bin:/bin HOME=$PWD USER=nobody GIVEN=$(<given)
        setpriv --reuid=65534 --regid=65534 --clear-groups sbatch job.sh; finish 1
        """,
    )
    assert cluster.status() == 7
    for rank in range(4):
        fields = [
            str(rank),
            str(rank % 2),
            "yes",
            "/spec/bin:/image/bin:/usr/bin",
            "mounted",
            AWKWARD,
            AWKWARD,
            "",
        ]
        assert cluster.read(f"saved/{rank}").split("|") == fields
    assert cluster.files("ran") == []


def test_pyxis_gets_the_image_mounts_and_workdir_as_srun_options():
    container = {
        "runtime": "pyxis",
        "image": "nvcr.io#nvidia/pytorch:25.01",
        "mounts": ["a:/b:ro"],
    }
    step = {"name": "train", "launcher": "torchrun", "command": "python train.py"}
    script = slurmc.compile({"slurmc": 1, "container": container, "steps": [step]}).script
    assert 'printf -v SLURMC_MOUNTS %s, "$PWD" "$RUN_DIR" ./a:/b:ro\n' in script
    for option in (
        'image="nvcr.io#nvidia/pytorch:25.01"',
        'mounts="${SLURMC_MOUNTS%,}"',
        'workdir="$PWD"',
    ):
        assert f" --container-{option} " in script

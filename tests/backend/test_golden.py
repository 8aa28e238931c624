"""Each example's script, byte for byte. `pytest --update` rewrites them."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

import slurmc
from slurmc.backend.helpers import RUNTIME, helpers

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted(path.stem for path in (ROOT / "specs").glob("*.yaml") if path.stem != "base")


def shellcheck(text):
    command = [Path(sysconfig.get_path("scripts"), "shellcheck"), "--norc", "--format=gcc", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True).stdout


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_lints_clean_and_compiles_to_its_golden_script(name, matches_file):
    result = slurmc.compile(ROOT / "specs" / f"{name}.yaml", shellcheck=False)
    assert result.diagnostics == ()
    matches_file(ROOT / "golden" / f"{name}.sh", result.script)
    assert shellcheck(result.script) == ""


def test_every_golden_script_has_an_example():
    assert sorted(path.stem for path in (ROOT / "golden").glob("*.sh")) == EXAMPLES


def test_the_runtime_passes_shellcheck():
    assert shellcheck("".join(path.read_text() for path in sorted(RUNTIME.glob("*.sh")))) == ""


def test_the_smallest_job_is_short():
    assert len((ROOT / "golden/smallest.sh").read_text().splitlines()) <= 110


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_script_has_every_helper_that_it_calls_and_no_other(name):
    script = (ROOT / "golden" / f"{name}.sh").read_text()
    words = [
        word.strip("\"'();$")
        for line in script.splitlines()
        if not line.lstrip().startswith("#")
        for word in line.replace("$(", " ").split()
    ]
    for helper in helpers():
        assert (words.count(helper) > 1) == (f"\n{helper}() " in script), helper

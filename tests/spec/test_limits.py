"""Input past a limit gets a finding that names it, and input just inside one is read."""

import os

import pytest

from tests.linting import lint_files
from tests.spec.specs import job, load


def lines(pattern, count):
    return "".join(pattern.format(n=n, last=n - 1) + "\n" for n in range(1, count + 1))


def doubling(times):
    return "env:\n  A0: x\n" + lines("  A{n}: $A{last}$A{last}", times)


PAST = {
    "alias bomb": ("a0: &a0 [x]\n" + lines("a{n}: &a{n} [*a{last}, *a{last}]", 40), "50,000 nodes"),
    "merge bomb": (
        "a0: &a0 {x: y}\n" + lines("a{n}: &a{n} {{<<: [*a{last}, *a{last}]}}", 40),
        "50,000 nodes",
    ),
    "long aliases": ("a: &a " + "x" * 50_000 + "\nb: [" + "*a," * 99 + "]", "4 MiB"),
    "deep aliases": ("a0: &a0 [x]\n" + lines("a{n}: &a{n} [*a{last}]", 60), "50 levels"),
    "deep flow": ("env: " + "[" * 100_000, "50 levels"),
    "deep block": ("env:\n " + "- " * 200 + "x", "50 levels"),
    "long list": (f"allowed_nodes: {list(range(1, 60_000))}", "50,000 nodes"),
    "long value": ("env: {A: " + "x" * 131_073 + "}", "128 KiB"),
    "doubling": (doubling(60), "128 KiB"),
    "repeating": (doubling(16) + lines("  B{n}: $A16", 500), "250,000 pieces"),
    "nested variables": ("env: {A: '" + "${A:-" * 100 + "}" * 100 + "'}", "16 deep"),
    "sweep": ("sweep:\n  params:\n" + lines("    P{n}: [1, 2, 3]", 50), "10,000 combinations"),
    "parents": ("extends: [" + "lumi," * 65 + "]", "64 files"),
    "file": ("#" * (1 << 20), "1 MiB"),
}


def limits(tmp_path, files):
    found = lint_files(tmp_path, files)
    return [(each.severity, each.message) for each in found if each.rule == "limit-exceeded"]


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(tmp_path, name):
    top, says = PAST[name]
    ((severity, message),) = limits(tmp_path, {"job.yaml": job(top)})
    assert (severity, says in message) == ("error", True), message


@pytest.mark.parametrize(("depth", "findings"), [(16, 0), (17, 1)])
def test_a_chain_of_diamonds(tmp_path, depth, findings):
    files = {"job.yaml": job("extends: 1.yaml")}
    files |= {f"{n}.yaml": f"slurmc: 1\nextends: {[f'{n + 1}.yaml'] * 9}" for n in range(1, depth)}
    assert len(limits(tmp_path, files | {f"{depth}.yaml": "slurmc: 1"})) == findings


def test_a_flood_of_problems_is_cut_short():
    *errors, note = load(job(lines("key{n}: x", 500))).diagnostics
    assert (len(errors), note.message) == (
        100,
        "only the first 100 problems in this file are shown",
    )


def test_many_scenarios_are_sampled(tmp_path):
    top = f"allowed_nodes: {list(range(1, 1001))}"
    message = "only a sample of 256 of this spec's 1,000 scenarios was checked"
    assert limits(tmp_path, {"job.yaml": job(top)}) == [("note", message)]


def test_a_count_of_scenarios_too_long_to_print_is_no_crash(tmp_path):
    top = "params:\n  P0: &p {choices: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}\n" + lines("  P{n}: *p", 99)
    ((_, message),) = limits(tmp_path, {"job.yaml": job(top)})
    assert len(message) < 100


@pytest.mark.parametrize("path", ["fifo.json", "device.json"])
@pytest.mark.parametrize(
    "text",
    [
        job("extends: PATH"),
        job("site: PATH"),
        job(step="launcher: {type: accelerate, config: PATH}, command: python train.py"),
        job(step="launcher: torchrun, command: python train.py --deepspeed PATH"),
    ],
    ids=["extends", "site", "accelerate", "deepspeed"],
)
def test_a_fifo_or_a_device_is_not_opened(tmp_path, text, path):
    os.mkfifo(tmp_path / "fifo.json")
    (tmp_path / "device.json").symlink_to("/dev/zero")
    found = lint_files(tmp_path, {"job.yaml": text.replace("PATH", path)})
    assert any("not a regular file" in each.message for each in found)

"""Conda environments and containers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from slurmc.facts.fact import known
from slurmc.rules.rule import Context, Finding, rule
from slurmc.rules.shell.runs import command_line, name, runs, sightings, workloads
from slurmc.source.diagnostic import Label

_ACTIVATE = (
    r"((micro)?mamba|conda) activate|(source|\.) (activate|\S*(conda|mamba|forge)\S*/activate)"
)


@rule("conda-nounset", "note")
def conda_nounset(context: Context) -> Iterator[Finding]:
    for run in runs(context):
        if run.nounset and re.match(_ACTIVATE, command_line(run)):
            message = "under `set -u`, an activation hook that reads an unset variable ends the job"
            related = (Label(run.nounset, "turned on here"),)
            yield Finding(
                message, run.process.span, "put `set +u` before it and `set -u` after", "", related
            )
            return


@rule("conda-without-hook", "warning")
def conda_without_hook(context: Context) -> Iterator[Finding]:
    for seen in sightings(context, "conda-without-hook")[:1]:
        message = (
            f"`{seen.value.shown} activate` needs a shell function that a batch shell does not"
            " have, so it fails and the job keeps the environment that it was submitted from"
        )
        yield Finding(message, seen.span, 'run `eval "$(conda shell.bash hook)"` first')


@rule("container-gpu-flag", "note")
def container_gpu_flag(context: Context) -> Iterator[Finding]:
    job = context.job
    for run in runs(context):
        if run.container and (first := run.process.words[0]).text in ("--nv", "--rocm"):
            message = f"`{first.text}` follows the image, so it is taken for the command to run"
            yield Finding(message, first.span, "move it before the image", severity="error")
    if not known(job.allocation.gpus_per_node) and "gpus" not in job.allocation.options:
        return
    found = [
        (words, run.process.env)
        for run, _ in workloads(context)
        for words in run.process.wrappers
        if words[0].shown.endswith(("apptainer", "singularity"))
    ]
    # A script that passes the flag anywhere leaves it out elsewhere on purpose.
    for words, env in found:
        if any(word.splits or word.prefix.startswith(("--nv", "--rocm")) for word in words):
            return
        if any(re.fullmatch("(APPTAINER|SINGULARITY)_(NV|ROCM)", key) for key in env.values):
            return
    for words, _ in found[-1:]:
        flag = "--rocm" if job.cluster and job.cluster.gpu_vendor == "amd" else "--nv"
        message = f"without `{flag}` the container may have no GPU driver, and run on the CPU"
        help = f"add `{flag}` before the image, unless the site or the image provides the driver"
        yield Finding(message, words[0].span.through(words[1].span), help)


@rule("scontrol-in-container", "warning")
def scontrol_in_container(context: Context) -> Iterator[Finding]:
    for run in runs(context):
        if not run.container or run.process.words[0].text not in ("scontrol", "squeue", "sinfo"):
            continue
        # Mounting Slurm's files, or using an image that the site has made, can provide it.
        mounts = " ".join(word.shown for words in run.process.wrappers for word in words)
        if not re.search(r"/slurm\b|scontrol|munge|--environment", mounts):
            message = f"`{name(run)}` runs inside the container, and few images have it"
            help = "run it in the batch shell, and export the result"
            related = (Label(run.container, "the container"),)
            yield Finding(message, run.process.words[0].span, help, "", related)
            return

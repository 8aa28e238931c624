"""Runs a step's tasks inside Apptainer or Pyxis."""

from __future__ import annotations

import re

from slurmc.backend.shell import Shell
from slurmc.ir.job import Container, Job
from slurmc.ir.steps import Launch
from slurmc.ir.variables import cache_variables, job_entries
from slurmc.shell.quote import quote
from slurmc.shell.text import Literal, Text


def srun_words(job: Job, container: Container, launch: Launch, shell: Shell) -> list[str]:
    """What goes between srun's own options and the task's command."""
    shell.need_paths(container.image, *container.mounts)
    args = shell.words(container.args)
    folders = ["$PWD", "$RUN_DIR"]
    folders += ["$LOCAL_DIR"] * bool(job.local_disk) + ["$SLURMC_CACHE"] * bool(job.caches)
    folders += ["${STOP_FILE%/*}"] * bool(launch.stop_file) + ["${RELOAD_FILE%/*}"] * bool(
        launch.reload_file
    )
    mounts = [
        *(f'"{folder}"' for folder in folders),
        *(quote(_as_path(mount)) for mount in container.mounts),
    ]
    shell.code.add("# An image's own variables would hide the spec's, so the task sets them again.")
    shell.code.command(
        ["local -x SLURMC_ENV; SLURMC_ENV=$(declare -p", *_copied(job), "2>/dev/null || true)"]
    )
    if container.runtime == "pyxis":
        shell.code.command(["local SLURMC_MOUNTS; printf -v SLURMC_MOUNTS %s,", *mounts])
        image = f"--container-image={quote(container.image)}"
        return [
            image,
            '--container-mounts="${SLURMC_MOUNTS%,}"',
            '--container-workdir="$PWD"',
            *args,
        ]
    chosen = any(
        isinstance(word, Text) and word.literal in ("--nv", "--rocm") for word in container.args
    )
    gpu_flag = (
        []
        if chosen or not job.slurm.gpus_per_node
        else ["--rocm" if container.gpu_vendor == "amd" else "--nv"]
    )
    binds = [f"--bind {mount}" for mount in mounts]
    return ["apptainer exec", *gpu_flag, '--pwd "$PWD"', *binds, *args, quote(container.image)]


def _as_path(mount: Text) -> Text:
    """Pyxis refuses a relative source unless it starts with a dot, or is one of its two keywords."""
    is_relative = re.match(r"(?!(tmpfs|umount):)\w", mount.prefix)
    return mount._replace(parts=(Literal("./", mount.span), *mount.parts)) if is_relative else mount


def restore_env(job: Job, shell: Shell) -> None:
    """In the task. A list such as PATH is extended again, so that the image's part of it stays."""
    shell.code.add('eval "$SLURMC_ENV"')
    copied = _copied(job)
    shell.env(
        entry for entry in job_entries(job) if entry.action == "unset" or entry.name not in copied
    )


def _copied(job: Job) -> list[str]:
    names = ["MASTER_ADDR", "MASTER_PORT", *(param.name for param in job.params)]
    names += job.sweep.values if job.sweep else ()
    names += ["NCCL_SOCKET_IFNAME"] * bool(job.network.interface)
    names += cache_variables(job)
    return list(
        dict.fromkeys(names + [entry.name for entry in job_entries(job) if entry.action == "value"])
    )

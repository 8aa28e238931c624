"""Files that are looked for, or left, in the wrong place."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from slurmc.facts.script import SPOOLED, Run
from slurmc.facts.value import Gap, Value
from slurmc.rules.lost_work.disks import outputs
from slurmc.rules.rule import Context, Finding, rule
from slurmc.rules.shell.runs import is_copy, runs, sightings, where, workloads
from slurmc.source.diagnostic import Label

_LOCAL = (
    r"(/tmp|/dev/shm|/mnt/bb|/local|/lscratch|/local_?scratch|/raid|/scratch/local|/opt/dlami/nvme"
    r"|\$\{(SLURM_TMPDIR|TMPDIR|LOCAL_SCRATCH|JOBSCRATCH)\})(/|$)"
)


@rule("script-dir-under-sbatch", "warning")
def script_dir_under_sbatch(context: Context) -> Iterator[Finding]:
    script = context.job.script
    if not script or not script.header.options:
        return
    for seen in sightings(context, "spooled-path"):
        gap = next(p for p in seen.value.parts if isinstance(p, Gap) and p.reason == SPOOLED)
        # The copy itself can be read; it is its neighbours that are missing.
        if seen.certain and (len(seen.value.parts) > 1 or re.search(r"dirname|%/", gap.name)):
            message = f"{SPOOLED}, so this is not the folder that holds the project's files"
            help = "use `$SLURM_SUBMIT_DIR`, or an absolute path"
            is_apart = seen.span.line != gap.span.line
            related = (Label(seen.span, "a file is looked for there"),) if is_apart else ()
            yield Finding(message, gap.span, help, "", related)
            return


@rule("shared-scratch-file", "warning")
def shared_scratch_file(context: Context) -> Iterator[Finding]:
    reported = set()
    for seen in sightings(context, "shared-file"):
        if seen.span not in reported and seen.cause and not re.match(_LOCAL, seen.value.shown):
            reported.add(seen.span)
            message = (
                f"every job writes its own hosts to `{seen.value.shown}`, so two that start"
                " together"
                " can read each other's"
            )
            related = (Label(seen.cause, "read back here"),)
            yield Finding(message, seen.span, "put `$SLURM_JOB_ID` in its name", "", related)


@rule("results-lost-on-failure", "warning")
def results_lost_on_failure(context: Context) -> Iterator[Finding]:
    cluster, script = context.job.cluster, context.job.script
    if not script or not script.complete:
        return
    local = tuple(f"{path.rstrip('/')}/" for path in cluster.local_paths) if cluster else ()
    for run, training in list(workloads(context))[-8:]:
        for path in outputs(training):
            if not (re.match(_LOCAL, path.shown) or path.shown.startswith(local)):
                continue
            copies = [each for each in runs(context) if is_copy(each) and _reads(each, path)]
            later = [each for each in copies if each.process.span.start > run.process.span.start]
            if not later or any(each.trap or each.process.background for each in copies):
                continue
            if not run.traps and run.awaited:
                when = (
                    "a crash, under `set -e`, or the time limit"
                    if run.errexit
                    else "the time limit"
                )
                message = (
                    f"the results are on the node's own disk, and {when} skips the copy that saves"
                    " them"
                )
                help = (
                    "write them to shared storage, or copy them in a `trap ... EXIT` and ask for a"
                    " warning with `--signal=B:TERM@600`"
                )
                related = (Label(path.span, "written here"),)
                yield Finding(
                    message, where(later[0]), help, "", related, None if run.errexit else "note"
                )
                return


def _reads(copy: Run, path: Value) -> bool:
    """Whether it copies the path, a folder above it or a file inside it."""
    results = posixpath.normpath(path.shown) + "/"
    operands = [word.shown for word in copy.process.words[1:] if not word.prefix.startswith("-")]
    sources = operands if copy.process.words[0].text == "tar" else operands[:-1]
    folders = [posixpath.normpath(source.rstrip("*")) + "/" for source in sources]
    return any(results.startswith(folder) or folder.startswith(results) for folder in folders)

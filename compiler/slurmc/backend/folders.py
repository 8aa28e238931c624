"""The job's own folders: making them, staging, and what becomes of them when it ends."""

from __future__ import annotations

from slurmc.backend.shell import Shell
from slurmc.ir.job import Copy, Job, LocalDisk
from slurmc.ir.steps import Shell as ShellStep
from slurmc.shell.quote import quote


def needs_scratch(job: Job) -> bool:
    """Whether a step runs under srun, whose tasks report a failure through a shared file."""
    return any(not isinstance(step.action, ShellStep) or step.action.per_node for step in job.steps)


def needs_run_dir(job: Job) -> bool:
    wanted = job.per_node_logs or job.record_env or "RUN_DIR" in job.mentions
    return bool(job.run_dir or wanted or needs_scratch(job))


def run_dir(job: Job, shell: Shell) -> list[str]:
    """Returns the lines that tidy it at the end."""
    code = shell.code
    code.section("A shared folder for this job's files. It is removed at the end if it is empty.")
    if job.run_dir:
        shell.need_paths(job.run_dir)
        code.add(f"RUN_DIR=$(realpath -ms -- {quote(job.run_dir)})", origin=job.run_dir.span)
        code.add("export RUN_DIR", "[[ -d $RUN_DIR ]] || SLURMC_MADE_RUN_DIR=1")
        tidy = ['[[ -z ${SLURMC_MADE_RUN_DIR:-} ]] || rmdir "$RUN_DIR" 2>/dev/null || true']
    else:
        code.add("export RUN_DIR=$PWD/slurmc-runs/$SLURM_JOB_ID")
        tidy = ['rmdir "$RUN_DIR" "${RUN_DIR%/*}" 2>/dev/null || true']
    code.add(
        'mkdir -p "$RUN_DIR" || slurmc_die 3 "cannot make $RUN_DIR: set run_dir to a shared folder"'
    )
    if job.run_dir or needs_scratch(job):
        code.add("export SLURMC_SCRATCH=$RUN_DIR/.slurmc-$SLURM_JOB_ID")
        tidy.insert(0, 'rm -f "$SLURMC_SCRATCH".*')
    if job.run_dir:
        code.add(': >"$SLURMC_SCRATCH.in-use" || exit 3 # so that no other job finds it empty')
    return tidy


def local_dir(disk: LocalDisk, shell: Shell) -> None:
    code = shell.code
    code.section(
        "This run's folder on each node's disk. A restart gets its own, and leaves the last one alone."
    )
    shell.need_paths(disk.dir, whole=True)
    code.add(f"LOCAL_DIR={quote(disk.dir)}", origin=disk.dir.span)
    if not disk.dir.prefix:
        code.add(
            "[[ $LOCAL_DIR == /?* ]] || slurmc_die 2 \"local_disk.dir must be an absolute path, not '$LOCAL_DIR'\""
        )
    code.add(
        "export LOCAL_DIR=${LOCAL_DIR%/}/slurmc-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}"
    )
    code.add("SLURMC_LOCAL=made", f"slurmc_each_node {code.shipped('slurmc_make_local')} || exit 3")


def staging(job: Job, disk: LocalDisk, shell: Shell) -> None:
    code = shell.code
    if disk.stage_in:
        code.section("Stage in.")
        shell.need_paths(*(path for copy in disk.stage_in for path in (copy.source, copy.target)))
        with code.function("slurmc_copy_in"):
            for copy in disk.stage_in:
                code.command(
                    ["slurmc_stage_in", quote(copy.source), quote(copy.target)], copy.source.span
                )
        code.add(f"slurmc_each_node {code.shipped('slurmc_copy_in')} || exit 5")
    if disk.stage_out:
        code.section(
            "Stage out, which runs at the end. The first node's files win, and the others' are kept."
        )
        if not any(launch.before_attempt for launch in job.launches):
            shell.need_paths(
                *(path for copy in disk.stage_out for path in (copy.source, copy.target))
            )
        _stage_out(disk.stage_out, shell.inner())


def _stage_out(copies: tuple[Copy, ...], shell: Shell) -> None:
    code = shell.code
    merged = [copy for copy in copies if not copy.first_node_only]
    single = [copy for copy in copies if copy.first_node_only]
    every, first = "slurmc_each_node", "slurmc_srun 1 1 bash -euo pipefail -c"
    if_several = "((SLURM_JOB_NUM_NODES == 1)) || "
    passes = (
        ("slurmc_copy_out", every, merged, "slurmc_stage_out", "--ignore-times"),
        ("slurmc_copy_first", first, single, "slurmc_stage_out", "--ignore-times"),
        # Nodes often write files of one size in the same second, so only the contents can tell.
        ("slurmc_prefer_first", if_several + first, merged, "slurmc_stage_out", "--checksum"),
        ("slurmc_compare", if_several + every, merged, "slurmc_keep_conflicts", ""),
    )
    calls = []
    for name, runner, chosen, helper, option in passes:
        if not chosen:
            continue
        with code.function(name):
            shell.inner().need_paths(*(path for copy in chosen for path in copy[:2]))
            code.add("local _failed=0")
            for copy in chosen:
                words = [helper, quote(copy.source), quote(copy.target), option, "|| _failed=1"]
                code.command(filter(None, words), copy.source.span)
            code.add('return "$_failed"')
        calls.append(f"{runner} {code.shipped(name)} || _failed=1")
    with code.function("slurmc_save_results"):
        code.add("local _failed=0", *calls, 'return "$_failed"')
    code.add("SLURMC_LOCAL=results")


def local_finish(disk: LocalDisk, shell: Shell, requeues: bool) -> None:
    """Inside the EXIT trap."""
    code = shell.code
    kept = "is kept in $LOCAL_DIR on $SLURM_JOB_NODELIST"
    with code.block("if [[ $SLURMC_LOCAL ]]; then", "fi"):
        code.add("if ! slurmc_running; then")
        code.add(f'  slurmc_log "Slurm is ending the job, so what it has on local disk {kept}"')
        if disk.stage_out:
            code.add("elif [[ $SLURMC_LOCAL == results ]] && ! slurmc_save_results; then")
            code.add(f'  slurmc_log "a copy failed, so everything {kept}"')
            code.add(
                "  SLURMC_EXIT=$((SLURMC_EXIT ? SLURMC_EXIT : 5))" + " SLURMC_LATE=" * requeues
            )
        code.add("else", f"  slurmc_each_node {code.shipped('slurmc_remove_local')}", "fi")

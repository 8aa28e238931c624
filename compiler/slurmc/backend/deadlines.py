"""The time limit, stop files, and the hooks that watch them."""

from __future__ import annotations

from slurmc.backend.shell import Shell
from slurmc.ir.job import Job
from slurmc.ir.steps import Launch
from slurmc.shell.quote import quote
from slurmc.slurm.values import format_duration


def has_deadlines(job: Job) -> bool:
    return bool(job.time_limit.stop_before or job.kills_before_limit)


def is_watched(job: Job) -> bool:
    return has_deadlines(job) or any(launch.stop_signal for launch in job.launches)


def has_attempts(job: Job) -> bool:
    return any(launch.has_attempts for launch in job.launches)


def deadlines(job: Job, shell: Shell) -> None:
    code, (stop, kill, _) = shell.code, job.time_limit
    if not (is_watched(job) or has_attempts(job)):
        return
    code.section("While a step runs.")
    code.add(
        "SLURMC_LATE=''" + " SLURMC_STEP=''" * is_watched(job),
        "unset STOP_FILE RELOAD_FILE",
    )
    if has_deadlines(job):
        code.add(
            "SLURMC_ASKED=0 SLURMC_END=$((1 << 40))",
            "SLURMC_LIMIT=$(slurmc_seconds %l) || SLURMC_LIMIT=$SLURMC_END",
        )
    if lead := stop or kill:
        key = f"{'stop' if stop else 'kill'}_before, {format_duration(lead.seconds)}"
        code.add(
            f'((SLURMC_LIMIT > {lead.seconds})) || slurmc_die 2 "the time limit must exceed {key}"'
        )
    if kill:
        code.add(f"SLURMC_KILL_BEFORE={kill.seconds}")
    elif job.kills_before_limit:
        code.add("slurmc_default_kill_before")
        if stop:
            code.add(
                f"((SLURMC_KILL_BEFORE < {stop.seconds})) || SLURMC_KILL_BEFORE={stop.seconds // 2}"
            )
    checks = [f"slurmc_stop_before {stop.seconds}"] if stop else []
    checks += ["slurmc_kill_before"] * job.kills_before_limit
    checks += ["slurmc_signal_on_request"] * any(launch.stop_signal for launch in job.launches)
    code.add(f"slurmc_tick() {{ {'; '.join(checks) or ':'}; }}")


def request_files(launch: Launch) -> dict[str, str]:
    """Bash for the paths of a step's stop and reload files, by variable."""
    files = {"STOP_FILE": launch.stop_file, "RELOAD_FILE": launch.reload_file}
    return {name: quote(path) for name, path in files.items() if path}


def remove_old_requests(launches: list[Launch], shell: Shell) -> None:
    paths = dict.fromkeys(path for launch in launches for path in request_files(launch).values())
    if paths:
        shell.need_paths(
            *(path for launch in launches for path in (launch.stop_file, launch.reload_file))
        )
        shell.code.command(
            ["rm -f --", *paths, "# left by an earlier job"], launches[0].command_span
        )

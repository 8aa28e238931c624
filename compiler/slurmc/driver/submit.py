"""Checks a spec with the values that are really given, and hands its script to sbatch."""

from __future__ import annotations

import getpass
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from slurmc.driver.compile import compile_spec, save_script
from slurmc.driver.declared import first_look
from slurmc.driver.options import Options
from slurmc.ir.job import Job
from slurmc.source.diagnostic import CannotRun, Diagnostic, InputError
from slurmc.source.span import Source

# sbatch's input variables whose names do not follow from their option's.
_VARIABLES = {
    "time": ("TIMELIMIT",),
    "mem": ("MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU"),
    "array": ("ARRAY_INX",),
    "requeue": ("NO_REQUEUE",),
    "no-requeue": ("REQUEUE",),
    "gres": ("GRES", "GPUS", "GPUS_PER_NODE", "GPUS_PER_TASK"),
    "gpus-per-node": ("GRES", "GPUS", "GPUS_PER_NODE", "GPUS_PER_TASK"),
    **dict.fromkeys(("nodes", "ntasks-per-node", "cpus-per-task", "nodelist", "exclude"), ()),
    **dict.fromkeys(("dependency", "comment", "mail-type", "mail-user", "chdir"), ()),
}


class Submission(NamedTuple):
    diagnostics: tuple[Diagnostic, ...]
    job: Job | None
    script: str | None
    env: Mapping[str, str]  # sbatch's, which is how params and secrets reach the job


class Submitted(NamedTuple):
    job_id: str
    log: Path
    script: Path
    said: str  # sbatch's warnings


def prepare(source: Source, options: Options, environ: Mapping[str, str]) -> Submission:
    job = first_look(source, options).job
    env = {**environ, **options.params}
    params = (
        [p for p in job.params if not (job.sweep and p.name in job.sweep.values)] if job else []
    )
    secrets = {param.name for param in params if param.secret}
    given = {param.name: env[param.name] for param in params if param.name in env} | dict(
        options.params
    )
    public = {name: value for name, value in given.items() if name not in secrets}
    checked = compile_spec(source, options._replace(params=public if job else {}))
    missing = tuple(
        InputError(
            f"`{param.name}` is required", param.span, f"export {param.name} first"
        ).diagnostic
        for param in params
        if param.required and not env.get(param.name) and param.name not in public
    )
    return Submission(
        (*checked.diagnostics, *missing), checked.job, None if missing else checked.script, env
    )


def overriding_variables(job: Job, env: Mapping[str, str]) -> list[str]:
    """A sentence for each SBATCH_* variable that beats the script's own lines."""
    found = {}
    for name, value, _ in job.slurm.options:
        for suffix in _VARIABLES.get(name, (name.upper().replace("-", "_"),)):
            if env.get(variable := f"SBATCH_{suffix}", value) != value and variable in env:
                found[variable] = f"overrides the spec's --{name}" + f"={value}" * bool(value)
    if not env.get("SBATCH_EXPORT", "ALL").upper().startswith("ALL"):
        found["SBATCH_EXPORT"] = "keeps secrets and the rest of your environment from the job"
    return [f"{variable}={env[variable]} {effect}" for variable, effect in found.items()]


def ask_slurm(script: str, env: Mapping[str, str]) -> str:
    """sbatch's verdict on a script that it does not queue. Raises CannotRun."""
    return _slurm(["sbatch", "--test-only"], env, script).stderr


def submit(job: Job, script: str, arguments: Sequence[str], env: Mapping[str, str]) -> Submitted:
    """Raises CannotRun."""
    _find("sbatch", env)
    logs = _logs(job, env)
    folder = next(parent for parent in logs[0].parents if "%" not in str(parent))
    later = [log.parent for log in logs if "%" in str(log.parent)]
    for made in (folder, *(log.parent for log in logs if log.parent not in later)):
        made.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{job.name}-submitting-{os.getpid()}.sh"
    save_script(draft, script)
    try:
        # Slurm before 23.02 makes no log folder, so one named by job id is made under a hold.
        done = _slurm(
            ["sbatch", "--parsable", *["--hold"] * bool(later), str(draft.absolute()), *arguments],
            env,
        )
        job_id = (done.stdout.split() or [""])[-1].partition(";")[0]
        kept = draft.replace(folder / f"{job.name}-{job_id}.sh")
    finally:
        draft.unlink(missing_ok=True)
    if later:
        for pattern in later:
            for task in range(job.sweep.size if job.sweep else 1):
                _with_id(pattern, job, job_id, task).mkdir(parents=True, exist_ok=True)
        _slurm(["scontrol", "release", job_id], env)
    return Submitted(job_id, _with_id(logs[0], job, job_id, None), kept, done.stderr)


def _logs(job: Job, env: Mapping[str, str]) -> list[Path]:
    options = {option.name: option.value or "" for option in job.slurm.options}
    names = {"x": env.get("SBATCH_JOB_NAME", job.name), "u": getpass.getuser()}
    patterns = (env.get(f"SBATCH_{key.upper()}", options.get(key)) for key in ("output", "error"))
    filled = (
        re.sub("%(.)", lambda m: names.get(m[1], m[0]), pattern) for pattern in patterns if pattern
    )
    return [Path(options.get("chdir", ""), pattern) for pattern in filled]


def _with_id(pattern: Path, job: Job, job_id: str, task: int | None) -> Path:
    """A pattern that only the job can fill in stays as it is."""
    numbers = {"A": job_id, "a" if job.sweep else "j": job_id if not job.sweep else task}

    def filled(found: re.Match[str]) -> str:
        number = numbers.get(found[2])
        return found[0] if number is None else str(number).zfill(int(found[1] or 0))

    return Path(re.sub("%([0-9]?)(.)", filled, str(pattern)))


def _find(program: str, env: Mapping[str, str]) -> str:
    if found := shutil.which(program, path=env.get("PATH")):
        return found
    raise CannotRun(
        f"{program} is not on the PATH: submit on a login host, or compile and copy the script"
    )


def _slurm(
    command: list[str], env: Mapping[str, str], script: str = ""
) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [_find(command[0], env), *command[1:]],
        input=script,
        capture_output=True,
        env=env,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        said = [
            re.sub(r"^\w+: error: ", "", line) for line in done.stderr.splitlines() if line.strip()
        ]
        raise CannotRun(f"Slurm refused the job: {'; '.join(said) or f'status {done.returncode}'}")
    return done

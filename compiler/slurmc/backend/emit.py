"""A whole script, in the order that things happen in the job."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from slurmc.backend import deadlines, folders, prepare, sizes, start
from slurmc.backend.code import Code, Line
from slurmc.backend.shell import Shell
from slurmc.backend.steps import write_step
from slurmc.ir.job import Activate, Job
from slurmc.ir.steps import Launch, Step
from slurmc.ir.values import Bash
from slurmc.ir.variables import job_entries, uses_in
from slurmc.source.origin import Origin


class Script(NamedTuple):
    text: str
    origins: tuple[Origin, ...]  # one for each line


def emit(job: Job) -> Script:
    head, body = Code(), Code()
    start.header(job, head)
    _Body(job, body).write()
    if any(
        re.search(r"(^|[\s;&|(])(source|\.)\s", line.text)
        for line in body.lines
        if line.origin.span
    ):
        head.add("# shellcheck source=/dev/null")
    head.add("set -euo pipefail", "")
    text = "".join(f"{helper}\n\n" for helper in body.helpers_used())
    text = re.sub(r"(?m)(?<=; }\n)\n(?=\w+\(\) { )", "", text)  # one-line functions stand together
    helpers = [Line(line, Origin(is_helper=True)) for line in text.splitlines()]
    lines, origins = zip(*head.lines, *helpers, *body.lines, strict=True)
    return Script("".join(f"{line}\n" for line in lines), origins)


class _Body:
    def __init__(self, job: Job, code: Code) -> None:
        self.job, self.code, self.shell = job, code, Shell(code)
        self.has_always = any(step.always for step in job.steps[1:])
        self.has_handlers = bool(
            job.local_disk
            or self.has_always
            or deadlines.is_watched(job)
            or deadlines.has_attempts(job)
        )

    def write(self) -> None:
        job, code, shell = self.job, self.code, self.shell
        rendezvous = bool(
            job.launches or job.mentions & {"MASTER_ADDR", "MASTER_PORT"} or job.network.port
        )
        on_nodes = job.local_disk or job.caches or job.dirs or job.preflight.paths
        asks_head = rendezvous and job.network.address_from_interface
        uses_srun = bool(asks_head or on_nodes or folders.needs_scratch(job))
        start.allocation(job, code, uses_srun, rendezvous)
        if job.sweep:
            start.sweep(job.sweep, shell)
        start.params(job, shell)
        settled = self._settled_by_params()
        self._size_steps([step for step in job.steps if _reads_only(step, settled)])
        deadlines.deadlines(job, shell)
        if job.workdir:
            prepare.workdir(job.workdir, shell)
        has_trap = self._folders()
        if job.handover:
            code.section()
            code.add(f"slurmc_handover {job.handover.seconds}")
        settled_paths = settled | {"RUN_DIR", "LOCAL_DIR", "HOME", "USER"}
        early = [
            e
            for e in job.launches
            if {u.name for u in uses_in((e.stop_file, e.reload_file))} <= settled_paths
        ]
        deadlines.remove_old_requests(early, shell)
        if job.setup:
            prepare.setup(job, shell)
            if has_trap and any(isinstance(item, Activate | Bash) for item in job.setup):
                rearm = "slurmc_set_traps" if self.has_handlers else "trap slurmc_finish EXIT"
                code.add(f"{rearm} # in case a sourced file set its own")
        prepare.network(job, shell, rendezvous)
        if job.caches:
            prepare.caches(job.caches, shell)
        if job.env or job.record_env:
            code.section("Environment.")
        shell.env(job.env)
        if job.record_env:
            prepare.record_env(job, shell)
        deadlines.remove_old_requests(
            [launch for launch in job.launches if launch not in early], shell
        )
        self._size_steps([step for step in job.steps if not _reads_only(step, settled)])
        if requeues := job.time_limit.max_requeues:
            code.add(f"SLURMC_MAX_REQUEUES={shell.number(requeues, least=0)}")
        prepare.preflight(job, shell)
        if job.local_disk:
            folders.staging(job, job.local_disk, shell)
        self._steps()

    def _settled_by_params(self) -> set[str]:
        """The variables that nothing after `params` is seen to change."""
        job = self.job
        names = {"NNODES", "GPUS_PER_NODE", "SLURM_JOB_ID", *(param.name for param in job.params)}
        names.update(job.sweep.values if job.sweep else ())
        names -= {entry.name for entry in job_entries(job)}
        bash = " ".join(item.code.text for item in job.setup if isinstance(item, Bash))
        return names - set(re.findall(r"(\w+)=", bash))

    def _size_steps(self, steps: list[Step]) -> None:
        """Defines `size_<step>`, and tries it now if no `before_attempt` can change its inputs."""
        for step in steps:
            launch = step.action
            if not (isinstance(launch, Launch) and sizes.can_fail(launch)):
                continue
            self.code.section(f"The sizes of step {step.name}, on this many nodes.")
            with self.code.function(f"size_{step.name}"):
                sizes.write(self.job, step, launch, self.shell.inner(), "export")
            so_far = self.job.steps[: self.job.steps.index(step) + 1]
            may_change = any(
                isinstance(s.action, Launch) and s.action.before_attempt for s in so_far
            )
            if _reads_only(step, ("NNODES", "GPUS_PER_NODE")) or not may_change:
                with self.shell.only_if(step.conditions):
                    self.code.add(f"(size_{step.name})")

    def _folders(self) -> bool:
        """Makes the job's folders, with the trap that deals with them. False if none is needed."""
        job, code, shell = self.job, self.code, self.shell
        tidy = folders.run_dir(job, shell) if folders.needs_run_dir(job) else []
        if self.has_handlers:
            self._finish(tidy)
        elif tidy:
            code.add(f"slurmc_finish() {{ {'; '.join(tidy)}; }}", "trap slurmc_finish EXIT")
        if job.local_disk:
            folders.local_dir(job.local_disk, shell)
        return self.has_handlers or bool(tidy)

    def _finish(self, tidy: list[str]) -> None:
        job, code = self.job, self.code
        code.section("However the job ends.")
        state = ["SLURMC_ALWAYS=()"] * self.has_always + ["SLURMC_LOCAL=''"] * bool(job.local_disk)
        code.add(*state)
        with code.function("slurmc_finish"):
            code.add("SLURMC_EXIT=$?", "set +e", "trap : TERM", "trap - ERR")
            if deadlines.is_watched(job):
                code.add('slurmc_end "$SLURMC_STEP"', 'slurmc_end "${SLURMC_SIGNALLER:-}"')
            if self.has_always:
                code.add("if slurmc_running; then slurmc_always; fi")
            if job.local_disk:
                folders.local_finish(job.local_disk, self.shell, bool(job.time_limit.max_requeues))
            code.add(*tidy)
            if job.time_limit.max_requeues:
                code.add('slurmc_requeue "${SLURMC_MAX_REQUEUES:-0}"')
            code.add('exit "$SLURMC_EXIT"')
        code.add("slurmc_set_traps")

    def _steps(self) -> None:
        code, steps = self.code, self.job.steps
        for step in steps:
            write_step(self.job, step, self.shell)
        code.section()
        pending: list[str] = []
        for index, step in enumerate(steps):
            later = [f"step_{each.name}" for each in steps[index + 1 :] if each.always]
            if later != pending:
                code.add(f"SLURMC_ALWAYS=({' '.join(later)})")
            pending = later
            code.add(f"step_{step.name}")
        if self.job.time_limit.max_requeues:
            code.add("SLURMC_LATE='' # every step has finished, so there is nothing to requeue for")


def _reads_only(step: Step, names: Collection[str]) -> bool:
    numbers = step.action.numbers if isinstance(step.action, Launch) else []
    return all(use.name in names for use in uses_in((*numbers, *step.conditions)))

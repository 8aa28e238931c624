"""What an srun inherits, and what it does not."""

from __future__ import annotations

import re
from collections.abc import Iterator

from slurmc.facts.fact import Known, known
from slurmc.facts.script import Step
from slurmc.rules.rule import Context, Finding, rule
from slurmc.rules.shell.runs import command_line, runs, steps, workloads
from slurmc.rules.slurm.version import slurm_version
from slurmc.slurm.grammar import parse_count
from slurmc.source.diagnostic import Label, Severity, counted, listed

_WITHOUT_INHERITANCE = ((22, 5), (23, 2))


def _working_steps(context: Context) -> list[Step]:
    """Those that run a workload, and whose options are all known."""
    sruns = {run.process.placement.srun for run, _ in workloads(context)}
    return [
        step for step in steps(context) if step.placement.srun in sruns and not step.hides_options
    ]


@rule("cpus-not-inherited", "note")
def cpus_not_inherited(context: Context) -> Iterator[Finding]:
    option, version = context.job.allocation.options.get("cpus-per-task"), slurm_version(context)
    if not option or (parse_count(option.value) or 1) == 1:
        return
    if version and version[:2] not in _WITHOUT_INHERITANCE:
        return
    for step in _working_steps(context):
        is_told = step.placement.options.keys() & {"cpus-per-task", "cpus-per-gpu", "cpu-bind"}
        if step.placement.srun and not is_told and "SRUN_CPUS_PER_TASK" not in step.env.values:
            message = (
                "in Slurm 22.05 and 23.02 srun does not inherit `--cpus-per-task`, so a task may"
                " get one CPU"
            )
            help = 'add `--cpus-per-task="$SLURM_CPUS_PER_TASK"`, which works in every version'
            related = (Label(option.span, "applies only to the job"),)
            severity: Severity | None = "warning" if version and not step.env.opaque else None
            yield Finding(message, step.placement.srun, help, "", related, severity)
            return


@rule("srun-task-count", "warning")
def srun_task_count(context: Context) -> Iterator[Finding]:
    for step in {step.span: step for step in steps(context) if not step.hides_options}.values():
        options, nodes = step.placement.options, step.placement.nodes
        per_node = (
            known(options["ntasks-per-node"].number()) if "ntasks-per-node" in options else None
        )
        inherited = step.inherited_tasks.number() if step.inherited_tasks else None
        if "ntasks" in options or not per_node or not isinstance(inherited, Known):
            continue
        if isinstance(nodes, Known) and inherited.value > per_node * nodes.value:
            message = (
                f"this step inherits {counted(inherited.value, 'task')}, and some versions of Slurm"
                " then ignore its `--ntasks-per-node`"
            )
            related = (Label(inherited.span, "inherited from here"),)
            help = f"add `--ntasks={per_node * nodes.value}`, or work it out from `$SLURM_NNODES`"
            is_stated = "ntasks" in context.job.allocation.options
            span = options["ntasks-per-node"].span
            yield Finding(message, span, help, "", related, None if is_stated else "note")


@rule("step-exceeds-job", "warning")
def step_exceeds_job(context: Context) -> Iterator[Finding]:
    have = context.job.allocation.nodes
    for step in steps(context):
        wanted = known(step.placement.nodes)
        option = step.placement.options.get("nodes")
        if option and wanted and isinstance(have, Known) and wanted > have.value and step.certain:
            message = (
                f"the step asks for {wanted} nodes and the job has {have.value}, so srun fails"
            )
            related = (Label(have.span, "the job's nodes"),)
            yield Finding(message, option.span, "use `$SLURM_NNODES`", "", related)


@rule("export-drops-env", "warning")
def export_drops_env(context: Context) -> Iterator[Finding]:
    for step in _working_steps(context):
        own, inherited = (
            step.placement.options.get("export"),
            context.job.allocation.options.get("export"),
        )
        if not step.placement.srun or (not own and step.env.opaque):
            continue
        dropped = step.dropped or (("PATH",) if _loses_its_setup(context, step) else ())
        if not dropped:
            continue
        if own and own.shown.upper() in ("NONE", "NIL"):
            continue  # a clean environment was asked for
        names = listed([f"`{name}`" for name in dropped[:3]], "and")
        message = f"this step's `--export` lacks `ALL`, so the tasks do not get {names}"
        if own:
            yield Finding(message, own.span, "write `--export=ALL,NAME=value`")
        elif inherited:
            message = f"srun inherits the job's `--export`, so the tasks do not get {names}"
            related = (Label(inherited.span, "inherited from here"),)
            yield Finding(message, step.placement.srun, "add `--export=ALL` to srun", "", related)
        return


def _loses_its_setup(context: Context, step: Step) -> bool:
    """Whether a bare program is left without the modules or the environment chosen before it."""
    setting = step.export and step.export.text
    if not setting or re.search(r"(?i)(^|,)(ALL|PATH)\b", setting):
        return False
    tasks = [run for run in runs(context) if run.process.placement is step.placement]
    is_bare = not any(
        run.in_task_shell or run.process.wrappers[1:] or run.container for run in tasks
    )
    return is_bare and any(
        re.match(r"module (load|add) |\S+ \S*activate\b", command_line(run))
        for run in runs(context)
        if not run.process.placement.srun
    )


@rule("failure-not-propagated", "note")
def failure_not_propagated(context: Context) -> Iterator[Finding]:
    for step in _working_steps(context):
        placement = step.placement
        is_told = placement.options.keys() & {"kill-on-bad-exit", "wait"}
        is_told |= step.env.values.keys() & {"SLURM_KILL_BAD_EXIT", "SLURM_WAIT"}
        if placement.srun and not is_told and (known(placement.nodes) or 0) > 1:
            message = (
                "when one task fails, the others run on until they time out, unless the site ends"
                " the step"
            )
            yield Finding(message, placement.srun, "add `--kill-on-bad-exit=1`")
            return

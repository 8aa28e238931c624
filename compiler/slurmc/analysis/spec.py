"""The facts of a spec: what its script will do, in each scenario."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from slurmc.analysis.spec_scenarios import Scenario, scenarios
from slurmc.analysis.spec_steps import launched, run_bash
from slurmc.analysis.spec_values import MAX_WORK, Scope, Work
from slurmc.analysis.training import read_trainings
from slurmc.facts.allocation import Allocation
from slurmc.facts.cluster import Cluster
from slurmc.facts.fact import ABSENT, Fact, Known, Unknown
from slurmc.facts.job import CopyOut, JobFacts, Unchecked
from slurmc.facts.value import Meaning, Piece, Value
from slurmc.ir.job import Activate, Job, Modules, SetEnv
from slurmc.ir.steps import Launch
from slurmc.ir.values import FALSE_WORDS, Number
from slurmc.ir.variables import CACHE_VARIABLES
from slurmc.project.files import Files
from slurmc.project.settings import Settings

MAX_SCENARIOS = 256


class Scenarios(NamedTuple):
    facts: tuple[JobFacts, ...]
    total: int  # more than there are facts when those are a sample


def analyse_spec(job: Job, cluster: Cluster | None, files: Files, settings: Settings) -> Scenarios:
    """Raises InputError for a value that grows past its limit, or is not the number it must be."""
    (first,), total = scenarios(job, 1)
    work = Work()
    facts = [_analyse(job, first, work, cluster, files, settings)]
    # A huge spec gets a smaller sample, so that the whole takes no longer than one at the limit.
    affordable = min(MAX_WORK // work.done, MAX_SCENARIOS)
    for scenario in scenarios(job, affordable)[0][1:]:
        facts.append(_analyse(job, scenario, Work(), cluster, files, settings))
    return Scenarios(tuple(facts), total)


def _analyse(
    job: Job,
    scenario: Scenario,
    work: Work,
    cluster: Cluster | None,
    files: Files,
    settings: Settings,
) -> JobFacts:
    scope = _start(job, scenario, Scope(work))
    folders = _folders(job, scope, files, settings)
    _set_up(job, scope)
    env = scope.environment()
    processes, skipped = [], []
    for step in job.steps:
        runs = scope.holds(step.conditions)
        if runs is False:
            skipped.append(Unchecked(step.span, f"`{step.name}` does not run with these params"))
        elif isinstance(step.action, Launch):
            process = launched(job, step, step.action, scope, folders)
            processes.append(process._replace(certain=bool(runs)))
    allocation = _allocation(job, scenario.nodes)
    trainings, unchecked = read_trainings(processes, allocation, files, settings)
    copies = []
    for copy in job.local_disk.stage_out if job.local_disk else ():
        path = _joined(scope.values["LOCAL_DIR"], "/", scope.text(copy.source))
        copies.append(CopyOut(path, not copy.first_node_only))
    return JobFacts(
        span=job.span,
        allocation=allocation,
        cluster=cluster,
        env=env,
        processes=tuple(processes),
        trainings=trainings,
        unchecked=(*skipped, *unchecked),
        copies_out=tuple(copies),
        scenario=scenario.label,
    )


def _allocation(job: Job, nodes: Number) -> Allocation:
    def fact(number: Number | None) -> Fact[int]:
        return Known(int(number.value), number.span) if number else ABSENT

    slurm = job.slurm
    options = {option.name: Known(option.value or "", option.span) for option in slurm.options}
    options["nodes"] = Known(str(nodes.value), nodes.span)
    whole_node = (
        Unknown("an exclusive job has all of a node's CPUs") if "exclusive" in options else ABSENT
    )
    return Allocation(
        options=options,
        nodes=fact(nodes),
        gpus_per_node=fact(slurm.gpus_per_node),
        cpus_per_node=fact(slurm.cpus_per_node) if slurm.cpus_per_node else whole_node,
        seconds=Known(slurm.time.seconds, slurm.time.span) if slurm.time else ABSENT,
    )


def _start(job: Job, scenario: Scenario, scope: Scope) -> Scope:
    """Up to and including the params."""
    gpus = job.slurm.gpus_per_node or Number(0, job.span)
    for name, number in (("NNODES", scenario.nodes), ("GPUS_PER_NODE", gpus)):
        scope.values[name] = Value.of(str(number.value), number.span)
    scope.forget("START_TIME", "only the job knows when it starts", job.span)
    scope.values |= {name: scope.text(text) for name, text in scenario.values.items()}
    for param in job.params:
        if param.name not in scenario.values:
            if param.default:
                scope.values[param.name] = scope.text(param.default)
            elif param.required or param.secret:
                scope.forget(param.name, f"the submitter gives `{param.name}`", param.span)
            else:
                scope.values[param.name] = Value.of("", param.span)
        value = scope.values[param.name]
        if param.type == "bool" and value.text is not None:
            scope.values[param.name] = Value.of(
                "true" * (value.text.lower() not in FALSE_WORDS), value.span
            )
    return scope


def _folders(job: Job, scope: Scope, files: Files, settings: Settings) -> tuple[Path, ...]:
    """Where a relative path is looked for: `workdir`, the project's top, the spec's folder."""
    bases = [*([settings.root] if settings.root else []), Path(job.span.source.name).parent]
    workdir = scope.text(job.workdir).text if job.workdir else None
    if workdir is None:
        return tuple(bases)
    here = [files.local(workdir)] if workdir.startswith("/") else [base / workdir for base in bases]
    return (*here, *bases)


def _set_up(job: Job, scope: Scope) -> None:
    """From the params to the first step."""
    scope.set_symbol("RUN_DIR", Meaning.RUN_DIR, job.run_dir.span if job.run_dir else job.span)
    if job.local_disk:
        scope.set_symbol("LOCAL_DIR", Meaning.LOCAL_DIR, job.local_disk.dir.span)
    for item in job.setup:
        if isinstance(item, SetEnv):
            for entry in item.entries:
                scope.apply(entry)
        elif isinstance(item, Modules | Activate):
            if isinstance(item, Modules) or item.kind != "venv":
                scope.opaque = "`setup` may set it"
        else:
            run_bash(scope, item, "setup")
    scope.set_symbol("MASTER_ADDR", Meaning.HEAD_HOST, job.span)
    port = job.network.port
    if port and not job.sweep:
        scope.set_fact("MASTER_PORT", scope.number(port), port.span)
    else:
        scope.forget("MASTER_PORT", "the port follows from the job id", job.span)
    if job.network.interface:
        scope.values["NCCL_SOCKET_IFNAME"] = scope.text(job.network.interface)
    for tool in job.caches.tools if job.caches else ():
        assert job.caches
        for name, suffix in CACHE_VARIABLES[tool].items():
            scope.values[name] = _joined(scope.text(job.caches.dir), f"/{tool}{suffix}")
    for entry in job.env:
        scope.apply(entry)


def _joined(start: Value, text: str, end: Value | None = None) -> Value:
    last = end or start._replace(parts=())
    return Value((*start.parts, Piece(text, last.span), *last.parts), last.span)

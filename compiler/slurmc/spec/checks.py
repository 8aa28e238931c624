"""What the format demands of a whole job, across its keys."""

from __future__ import annotations

from collections.abc import Collection

from slurmc.ir.job import Job
from slurmc.ir.steps import Launch
from slurmc.ir.variables import (
    BATCH_NAMES,
    SET_IN,
    Reading,
    Stage,
    env_entries,
    is_reserved,
    readings,
    uses_in,
)
from slurmc.shell.text import Text, uses
from slurmc.slurm.values import format_duration
from slurmc.source.diagnostic import Label, listed
from slurmc.spec.fields import Errors, Fields

# bash gives these a meaning of its own, or refuses to set them.
_BASH_NAMES = (
    *("UID", "EUID", "PPID", "BASHPID", "BASHOPTS", "SHELLOPTS", "BASH_VERSINFO", "GROUPS"),
    *("IFS", "RANDOM", "SECONDS", "LINENO", "REPLY", "OPTIND", "PIPESTATUS", "FUNCNAME", "_"),
)
_WHERE = {
    Stage.RUN_DIR: "it is set after `params` and `workdir`",
    Stage.LOCAL_DIR: "it is set after `params`, `workdir` and `run_dir`",
    Stage.NETWORK: "it is set after `setup`: use it in `env` or in a step",
    Stage.SHAPE: "a launched step sets it: use it in the step's `command`, `env` or `files`",
    Stage.STEP: "it is set on each node: use it in a launched step's `command` or `env`",
    Stage.WORKER: "it is set in each worker: use it in a launched step's `command` or `env`",
}


def check_job(job: Job, fields: Fields, own_keys: Collection[str], complete: bool) -> None:
    """`complete` is false if steps were left out because of their own errors."""
    errors = fields.errors
    _required_keys(fields, own_keys)
    _node_counts(job, errors)
    _names(job, fields)
    _secrets(job, errors)
    _time_limit(job, errors, complete)
    for reading in readings(job):
        if reason := _no_value(job, fields, reading):
            errors.add(f"`{reading.use.name}` has no value here", reading.use.span, reason)
    if job.sweep and job.run_dir:
        named = {use.name for use in uses([job.run_dir])}
        if not (
            named & {"SLURM_JOB_ID", "SLURM_ARRAY_TASK_ID"} or named >= job.sweep.values.keys()
        ):
            help = "put ${SLURM_JOB_ID}, or every swept param, in it"
            errors.add("the sweep's tasks would share this folder", job.run_dir.span, help)
    contained = any(launch.in_container for launch in job.launches)
    if complete and job.container and "container" in own_keys and not contained:
        help = "only launched steps do"
        errors.add("no step runs in this container", fields.key_span("container"), help)
    for word in job.container.args if job.container else ():
        if isinstance(word, Text) and word.literal in (
            "-e",
            "--cleanenv",
            "-C",
            "--containall",
            "--compat",
        ):
            errors.add("this would hide the ranks and the spec's variables", word.span, "remove it")


def _required_keys(fields: Fields, own_keys: Collection[str]) -> None:
    """A parent or a site may leave these to the spec, so the schema cannot ask for them."""
    for key, needed in (
        ("container", ("runtime", "image")),
        ("local_disk", ("dir",)),
        ("caches", ("tools",)),
    ):
        if key in own_keys and fields.is_mapping(key):
            fields.section(key).require(*needed, of=f"`{key}`")


def _node_counts(job: Job, errors: Errors) -> None:
    if job.slurm.nodes not in job.node_counts:
        allowed = Label(
            job.allowed_nodes[0].span.through(job.allowed_nodes[-1].span), "allowed here"
        )
        message = f"`slurm.nodes` is {job.slurm.nodes}, which is not one of `allowed_nodes`"
        errors.add(
            message, job.slurm.nodes_span, f"use {listed(job.node_counts)}, or allow it", allowed
        )
    fewest = min(job.allowed_nodes, key=lambda count: count.value, default=None)
    have, span = (
        (int(fewest.value), fewest.span) if fewest else (job.slurm.nodes, job.slurm.nodes_span)
    )
    for step in job.steps:
        nodes = step.action.nodes if isinstance(step.action, Launch) else None
        if nodes and isinstance(nodes.value, int) and nodes.value > have and not step.conditions:
            message = f"the step needs {nodes.value} nodes, and the job can have {have}"
            errors.add(
                message, nodes.span, "lower it, or ask for more", Label(span, "the job's nodes")
            )


def _names(job: Job, fields: Fields) -> None:
    swept = fields.section("sweep").section("params")
    names = [(each.name, each.span) for each in job.params] + [
        (e.name, e.span) for e in env_entries(job)
    ]
    for name, span in names + [(name, swept.key_span(name)) for name in swept]:
        if is_reserved(name):
            hint = (
                "set `network.port` instead"
                if name == "MASTER_PORT"
                else "use it as it is, or rename yours"
            )
            fields.errors.add(f"slurmc sets `{name}`, so a spec cannot", span, hint)
        elif name in _BASH_NAMES:
            fields.errors.add(f"`{name}` is bash's own variable", span, "choose another name")


def _secrets(job: Job, errors: Errors) -> None:
    secrets = {param.name: param for param in job.params if param.secret}
    if not secrets:
        return
    derived = [(p.name, p.default) for p in job.params] + [
        (e.name, e.text) for e in env_entries(job)
    ]
    for name, text in derived:
        for use in uses_in([text]):
            if use.name in secrets and use.reveals:
                secrets.setdefault(name, secrets[use.name])
    for use, _, _, exposed in readings(job):
        if exposed and use.reveals and (secret := secrets.get(use.name)):
            what = "is a secret" if secret.name == use.name else f"holds the secret `{secret.name}`"
            message = f"`{use.name}` {what}, and `ps` or the disk would show it here"
            help = "let the program read it from its environment"
            errors.add(message, use.span, help, Label(secret.span, "declared here"))


def _time_limit(job: Job, errors: Errors, complete: bool) -> None:
    stop, kill, requeues = job.time_limit
    limit = job.slurm.time
    for key, lead in (("stop_before", stop), ("kill_before", kill)):
        if lead and limit and lead.seconds >= limit.seconds:
            message = (
                f"`{key}` is {format_duration(lead.seconds)}, so the job would end as it starts"
            )
            errors.add(
                message,
                lead.span,
                "shorten it, or raise the limit",
                Label(limit.span, "the time limit"),
            )
    if stop and kill and stop.seconds <= kill.seconds:
        message = "the step would be killed before it is asked to stop"
        errors.add(
            message, stop.span, "make `stop_before` the longer", Label(kill.span, "killed here")
        )
    if stop and complete and not any(launch.stoppable for launch in job.launches):
        message = "`stop_before` has no way to ask a step to stop"
        errors.add(message, stop.span, "give a launched step a `stop_file` or a `stop_signal`")
    if requeues and not (stop or job.kills_before_limit):
        errors.add(
            "nothing would requeue the job", requeues.span, "add `stop_before` or `kill_before`"
        )
    for step in job.steps:
        launch = step.action
        if (
            isinstance(launch, Launch)
            and launch.stop_signal
            and not (stop or launch.stop_file or launch.reload_file)
        ):
            help = "add `time_limit.stop_before`, a `stop_file` or a `reload_file`"
            errors.add(f"nothing would send the `stop_signal` of `{step.name}`", step.span, help)


def _no_value(job: Job, fields: Fields, reading: Reading) -> str | None:
    name = reading.use.name
    launch = (
        reading.step.action if reading.step and isinstance(reading.step.action, Launch) else None
    )
    if name.startswith("SLURMC_"):
        return "names that start with SLURMC_ are slurmc's own"
    if name not in SET_IN:
        return None
    if name == "LOCAL_DIR" and "local_disk" not in fields:
        return "add `local_disk`, with the `dir` of the nodes' disk"
    if reading.stage <= SET_IN[name]:
        return _WHERE[SET_IN[name]]
    if launch:
        needs = {
            "STOP_FILE": "stop_file",
            "RELOAD_FILE": "reload_file",
            **dict.fromkeys(BATCH_NAMES, "batch"),
        }
        if name in needs and not getattr(launch, needs[name]):
            return f"add `{needs[name]}` to the step"
    return None

"""What a header asks for, and the variables in which Slurm tells the job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from slurmc.facts.allocation import Allocation
from slurmc.facts.cluster import Cluster
from slurmc.facts.fact import ABSENT, Fact, Known, Unknown, known, product
from slurmc.facts.value import Value
from slurmc.script.state import Variable
from slurmc.script.values import any_text, one_word
from slurmc.slurm.directives import Header
from slurmc.slurm.grammar import parse_count, parse_gpus, parse_gres_gpus
from slurmc.slurm.values import parse_time
from slurmc.source.span import Span

_GPU_OPTIONS = (
    "gpus-per-node",
    "gres",
    "gpus",
    "gpus-per-task",
    "gpus-per-socket",
    "tres-per-task",
)
# The variables that are set only when an option is given.
_ECHOED = {
    "ntasks-per-node": "SLURM_NTASKS_PER_NODE",
    "cpus-per-task": "SLURM_CPUS_PER_TASK",
    "gpus": "SLURM_GPUS",
    "gpus-per-node": "SLURM_GPUS_PER_NODE",
    "gpus-per-task": "SLURM_GPUS_PER_TASK",
    "job-name": "SLURM_JOB_NAME",
    "account": "SLURM_JOB_ACCOUNT",
    "export": "SLURM_EXPORT_ENV",
}


def read_allocation(header: Header, cluster: Cluster | None) -> Allocation:
    options = {name: Known(each.value or "", each.span) for name, each in header.in_force.items()}
    seconds = _read(options, "time", parse_time) if "time" in options else ABSENT
    seconds = ABSENT if known(seconds) == 0 else seconds
    if header.heterogeneous:
        varies = Unknown("the job is heterogeneous")
        return Allocation(options, varies, varies, varies, seconds)
    nodes, tasks = _read(options, "nodes"), _read(options, "ntasks")
    if isinstance(nodes, Known) and isinstance(tasks, Known) and tasks.value < nodes.value:
        nodes = tasks  # sbatch lowers it, with a warning
    per_node = quotient(tasks, nodes) if "ntasks" in options else _read(options, "ntasks-per-node")
    gpus = _gpus_per_node(options, nodes, per_node)
    cpus = product(_read(options, "cpus-per-task"), per_node)
    if cluster and not options.keys() & _GPU_OPTIONS and isinstance(cluster.gpus_per_node, Known):
        gpus = cluster.gpus_per_node
    if "exclusive" in options:
        whole = cluster.cpus_per_node if cluster else ABSENT
        cpus = (
            whole if whole is not ABSENT else Unknown("an exclusive job has all of a node's CPUs")
        )
    return Allocation(options, nodes, gpus, cpus, seconds)


def slurm_variables(allocation: Allocation, span: Span) -> dict[str, Variable]:
    """The batch shell's. The submit folder is `.`, which is where named files are looked for."""
    values = dict(_slurm_values(allocation, span))
    values["SLURM_SUBMIT_DIR"] = Value.of(".", span)
    folder = allocation.options.get("chdir")
    values["PWD"] = Value.of(folder.value, folder.span) if folder else Value.of(".", span)
    return {name: provided(value) for name, value in values.items()}


def provided(value: Value) -> Variable:
    return Variable((value,), exported=True, from_slurm=True)


def as_value(name: str, count: Fact[int], span: Span) -> Value:
    if isinstance(count, Known):
        return Value.of(str(count.value), count.span)
    return one_word(name, count.reason if isinstance(count, Unknown) else "it is not given", span)


def quotient(a: Fact[int], b: Fact[int]) -> Fact[int]:
    if isinstance(a, Known) and isinstance(b, Known):
        uneven = Unknown(f"{a.value} does not divide among {b.value}")
        return uneven if a.value % b.value else Known(a.value // b.value, a.span)
    return b if isinstance(a, Known) else a


def _slurm_values(allocation: Allocation, span: Span) -> Iterator[tuple[str, Value]]:
    options = allocation.options
    for name in ("SLURM_JOB_NUM_NODES", "SLURM_NNODES"):
        yield name, as_value(name, allocation.nodes, span)
    for option, name in _ECHOED.items():
        if option in options:
            yield name, Value.of(options[option].value, options[option].span)
    if options.keys() & {"ntasks", "ntasks-per-node", "ntasks-per-gpu"}:
        spread = product(_read(options, "ntasks-per-node"), allocation.nodes)
        tasks = _read(options, "ntasks") if "ntasks" in options else spread
        for name in ("SLURM_NTASKS", "SLURM_NPROCS"):
            yield name, as_value(name, tasks, span)
    whole = Unknown("an exclusive job has all of a node's GPUs")
    gpus = whole if "exclusive" in options else allocation.gpus_per_node
    yield "SLURM_GPUS_ON_NODE", as_value("SLURM_GPUS_ON_NODE", gpus, span)
    in_array = ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID") if "array" in options else ()
    for name in ("SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE", "SLURM_JOB_GPUS", *in_array):
        yield name, one_word(name, f"only the job knows `{name}`", span)
    for name in ("SLURM_RESTART_COUNT", "CUDA_VISIBLE_DEVICES"):
        yield name, any_text(name, f"only the job knows `{name}`", span)


def _read(
    options: Mapping[str, Known[str]], name: str, parse: Callable[[str], int | None] = parse_count
) -> Fact[int]:
    if name not in options:
        return Unknown(f"the script has no --{name}, which may be given at submission")
    number = parse(options[name].value)
    if number is None:
        return Unknown(f"--{name}={options[name].value} is not one definite number")
    return Known(number, options[name].span)


def _gpus_per_node(
    options: Mapping[str, Known[str]], nodes: Fact[int], tasks: Fact[int]
) -> Fact[int]:
    if "gpus-per-node" in options:
        return _read(options, "gpus-per-node", parse_gpus)
    if "gres" in options and "gpu" in options["gres"].value:
        return _read(options, "gres", parse_gres_gpus)
    if "gpus" in options:
        return quotient(_read(options, "gpus", parse_gpus), nodes)
    if "gpus-per-task" in options:
        return product(_read(options, "gpus-per-task", parse_gpus), tasks)
    return Unknown("the script asks for no GPUs, which may come with the node")

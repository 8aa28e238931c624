import pytest

from tests.spec.specs import header, job, launched, lowered


def slurm(keys):
    return header(job(f"slurm: {{{keys}}}"))


def test_the_defaults():
    assert header(job()) == {
        "job-name": "job",
        "nodes": "1",
        "ntasks-per-node": "1",
        "cpus-per-task": "1",
        "output": "%x-%j.out",
        "open-mode": "append",
    }


@pytest.mark.parametrize(
    ("keys", "option", "value"),
    [
        ("time: 90s", "time", "00:01:30"),
        ("time: 1h30m", "time", "01:30:00"),
        ("time: 2d", "time", "2-00:00:00"),
        ("time: '48:00:00'", "time", "2-00:00:00"),
        ("time: 1-12", "time", "1-12:00:00"),
        ("time: '1-12:30'", "time", "1-12:30:00"),
        ("account: 0123", "account", "0123"),
        ("partition: 3.10", "partition", "3.10"),
        ("qos: no", "qos", "no"),
        (r"comment: 5\$US", "comment", "5$US"),
        ("gpus_per_node: 8", "gpus-per-node", "8"),
        ("gpus_per_node: 8", "cpus-per-task", "8"),
        ("gpus_per_node: 8, gpu_type: a100", "gpus-per-node", "a100:8"),
        ("gpus_per_node: 8, gpu_request: gres, extra: {gres: 'ssd:1'}", "gres", "gpu:8,ssd:1"),
        ("exclusive: true", "mem", "0"),
        ("exclusive: true, mem: 64G", "mem", "64G"),
        ("exclusive: true, cpus_per_node: 96", "cpus-per-task", "96"),
        ("nodelist: [a, 'b[1-2]']", "nodelist", "a,b[1-2]"),
        ("mail_type: [END, FAIL]", "mail-type", "END,FAIL"),
        ("requeue: false", "no-requeue", None),
        ("open_mode: truncate", "open-mode", "truncate"),
        ("extra: {spread_job: true}", "spread-job", None),
        ("extra: {core-spec: 0}", "core-spec", "0"),
    ],
)
def test_a_key_becomes_its_option(keys, option, value):
    assert slurm(keys)[option] == value


@pytest.mark.parametrize(
    ("keys", "option"),
    [
        ("gpus_per_node: 8, gpu_request: none", "gpus-per-node"),
        ("gpus_per_node: 0", "gpus-per-node"),
        ("exclusive: true", "cpus-per-task"),
        ("exclusive: true, mem: default", "mem"),
        ("exclusive: true, extra: {mem-per-cpu: 4G}", "mem"),
        ("exclusive: false", "exclusive"),
    ],
)
def test_an_option_is_left_out(keys, option):
    assert option not in slurm(keys)


def test_without_cpus_each_worker_gets_one():
    assert header(launched("procs_per_node: 6"))["cpus-per-task"] == "6"


def test_a_sweep_is_an_array_with_a_log_for_each_task():
    options = header(job("sweep: {params: {A: [1, 2], B: [x, y, z]}, max_parallel: 2}"))
    assert (options["array"], options["output"]) == ("0-5%2", "%x-%A_%a.out")


def test_max_requeues_asks_to_be_requeued():
    assert "requeue" in header(job("time_limit: {kill_before: 5m, max_requeues: 2}"))


def test_a_node_count_that_is_allowed_twice_counts_once():
    assert lowered(job("allowed_nodes: [1, 2, 2]")).node_counts == [1, 2]

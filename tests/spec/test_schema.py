"""The schema, as an editor uses it."""

from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from slurmc import data
from tests.spec.specs import job, launched, lowered

SCHEMA = data.schema("spec")
EXAMPLES = [*(Path(__file__).parents[2] / "specs").glob("*.yaml"), *data.site_paths().values()]


def editor_errors(text):
    yaml = YAML(typ="safe", pure=True)
    # YAML 1.2, which editors read, has no dates.
    yaml.constructor.yaml_constructors = yaml.constructor.yaml_constructors | {
        "tag:yaml.org,2002:timestamp": lambda constructor, node: node.value
    }
    return [error.message for error in Draft7Validator(SCHEMA).iter_errors(yaml.load(text))]


def keys(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {}).items()
        for value in schema.values():
            yield from keys(value)


def test_it_is_a_draft_7_schema():
    Draft7Validator.check_schema(SCHEMA)


def test_every_key_has_a_description():
    described = [(name, bool(key.get("description"))) for name, key in keys(SCHEMA)]
    assert len(described) > 100
    assert [name for name, has_one in described if not has_one] == []


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_editor_accepts_each_example_and_profile(path):
    assert editor_errors(path.read_bytes()) == []


@pytest.mark.parametrize(
    "text",
    [
        job("name: 3.10\nenv: {A: true, B: 2e-5, C: 0123, D: 2024-01-01, E: .inf, F: 0x1F}"),
        job("slurm: {nodes: '2', exclusive: 'true', requeue: False, account: 12, time: 1-12}"),
        job("params: {A: {choices: [1, true, null, x]}, B: null}\npreflight: false"),
        job("setup: [{modules: 12.1}, {modules: [a, 1]}, {modules: {purge: true}}]"),
        job(step="launcher: none, command: [true, 1, 2.5, null]").replace("train", "1e3"),
        launched("batch: {global: $G, micro: '${M}', tolerance: 2.5%}, files: {a.json: 1}"),
    ],
)
def test_an_editor_accepts_what_slurmc_accepts(text):
    assert lowered(text)
    assert editor_errors(text) == []

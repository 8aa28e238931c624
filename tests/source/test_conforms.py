from copy import deepcopy
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from slurmc import data
from slurmc.source.conforms import conforms
from slurmc.source.schema import as_an_editor_reads, without_references
from slurmc.source.span import Source
from slurmc.source.yaml import parse_yaml

SCHEMA = data.schema("spec")
PATHS = [*sorted((Path(__file__).parents[2] / "specs").glob("*.yaml")), *data.site_paths().values()]
DOCUMENTS = [as_an_editor_reads(parse_yaml(Source(path.name, path.read_text()))) for path in PATHS]
KEYS = st.sampled_from(
    ["type", "name", "run", "value", "from", "nodes", "a b", "X", ".x", "slurmc"]
)
VALUES = st.recursive(
    st.sampled_from(
        [None, True, False, 0, 1, -1, 10**7, 10**11, "", "1", "true", "srun", "${X}", "5%"]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=3,
)


def places(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def test_every_example_and_profile_takes_the_quick_way():
    assert all(conforms(document, without_references(SCHEMA)) for document in DOCUMENTS)


@settings(max_examples=500)
@given(
    st.sampled_from(DOCUMENTS), st.data(), KEYS, VALUES, st.sampled_from(["set", "add", "remove"])
)
def test_it_agrees_with_jsonschema(document, draws, new_key, value, change):
    document = deepcopy(document)
    every = list(places(document))
    parent, key = every[draws.draw(st.integers(0, len(every) - 1))]
    if change == "remove":
        del parent[key]
    else:
        parent[new_key if change == "add" and isinstance(parent, dict) else key] = value
    assert conforms(document, without_references(SCHEMA)) == Draft7Validator(SCHEMA).is_valid(
        document
    )

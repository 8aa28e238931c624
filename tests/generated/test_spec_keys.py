"""Generates docs/spec-keys.md from the schema. `pytest --update` rewrites it."""

from slurmc import data
from tests.docs import ROOT

SCHEMA = data.schema("spec")
HEAD = """\
<!-- Generated from schema/spec.schema.json by `pytest --update`. -->

# Spec keys

[Specs](spec.md#values) explains the kinds of value. `[]` stands for an item of a list, and `NAME`
for a name that you choose. Only `slurmc` is required, and `null` removes an inherited key.
"""
# What the schema's shared definitions are called in the manual.
KINDS = {
    **{name: name for name in ("text", "words", "duration", "condition", "number")},
    "numberFromZero": "number",
    **dict.fromkeys(("count", "countFromZero"), "digits"),
    "list": "list",
    "textOrList": "text or list",
    "flag": "`true`, `false`",
}
TYPES = {"string": "text", "object": "mapping", "array": "list"}
BASH = ("run", "before", "before_attempt")


def definition(schema):
    return schema.get("$ref", "").rpartition("/")[2]


def resolved(schema):
    return SCHEMA["definitions"].get(definition(schema), {}) | schema


def kind(key, schema):
    if key.rpartition(".")[2] in BASH:
        return "bash"
    if definition(schema) in KINDS:
        return KINDS[definition(schema)]
    schema = resolved(schema)
    if "enum" in schema:
        choices = dict.fromkeys(str(each).lower() for each in schema["enum"] if each is not None)
        return ", ".join(f"`{choice}`" for choice in choices)
    if "enum" in schema.get("items", {}):
        return f"list of {kind(key, schema['items'])}"
    if "pattern" in schema:
        return schema["x-expected"]
    return " or ".join(name for type, name in TYPES.items() if type in schema["type"])


def keys_in(key, schema):
    """Every key below this one, with its schema."""
    if definition(schema) == "env" and key != "env":  # it is described once
        return
    schema = resolved(schema)
    for name, child in schema.get("properties", {}).items():
        yield f"{key}.{name}", child
        yield from keys_in(f"{key}.{name}", child)
    for keyword, suffix in (("items", "[]"), ("additionalProperties", ".NAME")):
        if schema.get(keyword):
            yield from keys_in(key + suffix, schema[keyword])


def table(rows):
    lines = (
        f"| `{key}` | {kind(key, schema)} | {schema['description']} |\n" for key, schema in rows
    )
    return "| Key | Value | Meaning |\n|---|---|---|\n" + "".join(lines)


def test_spec_keys(matches_file):
    top = SCHEMA["properties"]
    below = {key: list(keys_in(key, schema)) for key, schema in top.items()}
    parts = [HEAD, table((key, schema) for key, schema in top.items() if not below[key])]
    for key in filter(below.get, top):
        parts += [f"## {key}\n", f"{top[key]['description']}\n", table(below[key])]
    matches_file(ROOT / "docs/spec-keys.md", "\n".join(parts))

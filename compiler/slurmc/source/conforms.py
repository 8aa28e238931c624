"""Tells a valid document without jsonschema, whose import takes longer than all of a lint.

It knows only the keywords that slurmc's schemas use, and gives no reasons. A test compares it with
jsonschema, which still judges and explains every document that this does not pass.
"""

from __future__ import annotations

import re
from typing import Any

_TYPES = {
    dict: ("object",),
    list: ("array",),
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    type(None): ("null",),
}
_NO_DEMAND = ("description", "title", "$schema", "then")


def conforms(value: Any, schema: dict[str, Any] | bool) -> bool:
    """`schema` has no `$ref`."""
    if isinstance(schema, bool):
        return schema
    return all(_meets(value, keyword, demand, schema) for keyword, demand in schema.items())


def _meets(value: Any, keyword: str, demand: Any, schema: dict[str, Any]) -> bool:
    kind = type(value)
    match keyword:
        case "type":
            return any(name == demand or name in demand for name in _TYPES[kind])
        case "enum":
            return any(type(choice) is kind and choice == value for choice in demand)
        case "if":
            return not conforms(value, demand) or conforms(value, schema["then"])
        case "pattern":
            return kind is not str or re.search(demand, value) is not None
        case "minimum":
            return kind is not int or bool(value >= demand)
        case "maximum":
            return kind is not int or bool(value <= demand)
        case "items":
            return kind is not list or all(conforms(item, demand) for item in value)
        case "minItems":
            return kind is not list or bool(len(value) >= demand)
        case "maxItems":
            return kind is not list or bool(len(value) <= demand)
        case "required":
            return kind is not dict or all(key in value for key in demand)
        case "minProperties":
            return kind is not dict or bool(len(value) >= demand)
        case "maxProperties":
            return kind is not dict or bool(len(value) <= demand)
        case "propertyNames":
            return kind is not dict or all(conforms(key, demand) for key in value)
        case "properties":
            return kind is not dict or all(
                conforms(value[key], demand[key]) for key in value if key in demand
            )
        case "additionalProperties":
            named = schema.get("properties", ())
            return kind is not dict or all(
                conforms(value[key], demand) for key in value if key not in named
            )
    return keyword in _NO_DEMAND or keyword.startswith("x-")

"""The functions in `runtime/*.sh`, which a script gets a copy of if it uses them."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

RUNTIME = Path(__file__).with_name("runtime")
_FILES = ("steps", "variables", "batch", "network", "queue", "watch", "attempts", "copies")


@cache
def helpers() -> dict[str, str]:
    """Each function's text, with its comment, by name."""
    found = {}
    for file in _FILES:
        _, *paragraphs = (RUNTIME / f"{file}.sh").read_bytes().decode().strip().split("\n\n")
        for text in paragraphs:
            name = re.search(r"^(\w+)\(\)", text, re.MULTILINE)
            assert name, "a blank line only ever separates two functions"
            found[name[1]] = text
    return found


@cache
def helper_calls(name: str) -> tuple[str, ...]:
    return tuple(function_names(helpers()[name]))


def function_names(code: str) -> list[str]:
    """The words outside comments that may name one of the script's functions."""
    return re.findall(r"\b(?:slurmc|worker|task)_[\w-]+", re.sub(r"(?m)(^\s*| )# .*", "", code))

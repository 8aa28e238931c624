"""Facts that ship with slurmc: schemas, site profiles, sbatch options and variable names."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent
# A wheel holds the schemas inside the package; a checkout keeps them at its top.
SCHEMAS = next(
    path for path in (DATA.parent / "schema", DATA.parents[2] / "schema") if path.is_dir()
)


def schema_path(name: str) -> Path:
    return SCHEMAS / f"{name}.schema.json"


@cache
def schema(name: str) -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads(schema_path(name).read_bytes())
    return loaded


def site_paths() -> dict[str, Path]:
    """The built-in cluster profiles, by name."""
    return {path.stem: path for path in sorted((DATA / "sites").glob("*.yaml"))}

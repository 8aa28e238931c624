"""Project settings, from `.slurmc.yaml`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from slurmc.source.diagnostic import Severity


class Settings(NamedTuple):
    root: Path | None = None  # the project's top folder
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    fail_on: Severity | None = None
    site: str | None = None  # a built-in name, or a path that is ready to open
    versions: Mapping[str, tuple[int, ...]] = MappingProxyType({})  # by lower-case name
    paths: Mapping[str, Path] = MappingProxyType({})

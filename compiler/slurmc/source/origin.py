"""Where a line of a generated script comes from."""

from __future__ import annotations

from typing import NamedTuple

from slurmc.source.span import Span


class Origin(NamedTuple):
    span: Span | None = None  # None for a line that is all slurmc's own
    verbatim_from: int | None = None  # for a user's bash, the column where it starts
    is_helper: bool = False  # copied from `runtime/`, which the tests check once and for all

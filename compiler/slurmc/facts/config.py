"""A config file that a command names and cannot use."""

from typing import NamedTuple

from slurmc.source.diagnostic import Diagnostic
from slurmc.source.span import Span


class ConfigFault(NamedTuple):
    name: str
    named_at: Span
    reader: str  # who would read it; empty for a program that is not recognised
    cause: Diagnostic | None = None  # what is wrong with it; None if it is missing

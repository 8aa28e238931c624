"""What only a hand-written script can do."""

from typing import NamedTuple

from slurmc.source.span import Source


class ScriptFacts(NamedTuple):
    source: Source

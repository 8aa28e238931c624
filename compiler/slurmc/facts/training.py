"""What a training program is told."""

from typing import NamedTuple

from slurmc.facts.launch import Launch


class Training(NamedTuple):
    launch: Launch

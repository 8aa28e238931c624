"""What a training program is told."""

from typing import NamedTuple

from slurmc.facts.launch import Launch
from slurmc.facts.options import Options


class Training(NamedTuple):
    launch: Launch
    options: Options = Options()  # the program's flags, over the keys of its config file
    framework: str = ""  # such as "Trainer", "TRL", "Megatron-LM" or "Lightning"

"""Each launcher's command line, which the backend prints and lint reads."""

from slurmc.launch import accelerate, deepspeed, none, srun, torchrun
from slurmc.launch.base import Launcher

LAUNCHERS: dict[str, Launcher] = {
    "srun": srun,
    "torchrun": torchrun,
    "accelerate": accelerate,
    "deepspeed": deepspeed,
    "none": none,
}

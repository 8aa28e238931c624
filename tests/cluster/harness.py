"""Runs bash on the login host of a private Slurm cluster."""

import os
import subprocess
import sys
from pathlib import Path

TESTCLUSTER = Path(__file__).with_name("testcluster")


def on_cluster(script, folder, nodes=2, timeout=300):
    """The only way that a test may run a Slurm command: outside, it would search the network."""
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = [TESTCLUSTER, "-n", str(nodes), "--", "timeout", str(timeout), "bash", "-c", script]
    return subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )

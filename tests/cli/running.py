"""Runs slurmc's command line."""

import os
import subprocess
import sys

from click.testing import CliRunner

from slurmc.cli.main import main


def slurmc(line, **more):
    return CliRunner().invoke(main, line, catch_exceptions=False, **more)


def in_a_process(*arguments, env=None, **more):
    command = [sys.executable, "-m", "slurmc", *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | more
    return subprocess.run(command, env=os.environ | (env or {}), **streams)

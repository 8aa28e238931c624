"""Runs the examples in docs/lint.md."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from slurmc.cli.main import main
from tests.linting import write_files
from tests.rules.jobs import spec

DOC = (Path(__file__).parents[2] / "docs" / "lint.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("line", re.findall(r"(?m)^(?: *- (?:run: )?)?slurmc (lint[^#<\n]*)", DOC))
def test_command_passes_with_the_pages_files(tmp_path, monkeypatch, line):
    files = dict(re.findall(r'(?ms)^```\w+ title="([^"]+)"\n(.*?)^```', DOC))
    text = spec("params: {SIZE: 1b}", command="run ${SIZE}", account="abc123")["job.yaml"]
    write_files(tmp_path, files | {"train.yaml": text})
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, shlex.split(line), input=text)
    assert result.exit_code == 0, result.output
    assert "debug-setting" not in result.output

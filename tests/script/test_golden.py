from pathlib import Path

from slurmc.driver.lint import lint
from slurmc.driver.options import Options

GOLDEN = Path(__file__).parents[2] / "golden"


def test_compiled_scripts_are_clean_as_hand_written_ones():
    paths = sorted(map(str, GOLDEN.glob("*.sh")))
    assert paths
    found = lint(paths, Options(shellcheck=False)).diagnostics
    assert [(d.span.source.name, d.span.line, d.rule) for d in found if d.severity != "note"] == []

"""What bad specs are told, byte for byte. `pytest --update` rewrites the files."""

from pathlib import Path

import pytest

from tests.cli.running import slurmc

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "golden/diagnostics"
SUFFIXES = {"full": "txt", "concise": "concise.txt", "json": "json"}


@pytest.mark.parametrize(
    ("name", "format"),
    [
        *((path.stem, "full") for path in sorted(FOLDER.glob("*.yaml"))),
        ("everything-at-once", "concise"),
        ("accelerate-node-mismatch", "json"),
    ],
)
def test_a_bad_spec(name, format, matches_file, monkeypatch):
    monkeypatch.chdir(FOLDER)
    result = slurmc(f"lint {name}.yaml --format {format}")
    assert result.exit_code == 1
    matches_file(FOLDER / f"{name}.{SUFFIXES[format]}", result.stdout)


def test_the_checkout_itself_is_clean(monkeypatch):
    monkeypatch.chdir(ROOT)
    result = slurmc("lint --no-shellcheck")
    assert (result.exit_code, result.stdout) == (0, "")

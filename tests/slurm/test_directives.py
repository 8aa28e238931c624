import pytest

from slurmc.slurm.directives import read_header
from slurmc.source.span import Source


def read(text):
    return read_header(Source("job.sbatch", f"#!/bin/bash\n{text}\n"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "#SBATCH -N2 -t 15 --mem 4G --part=a",
            {"nodes": "2", "time": "15", "mem": "4G", "partition": "a"},
        ),
        ("#SBATCH-N 2\n\n  # note\n#SBATCH -N 3 # it's three", {"nodes": "3"}),
        ("#SBATCH -J run#2", {"job-name": "run"}),
        (r"""#SBATCH -J a'b #'"c\""\#d""", {"job-name": 'ab #c"#d'}),
        ("#SBATCH -Os --exclusive", {"overcommit": None, "oversubscribe": None, "exclusive": None}),
        ("#SBATCH --tasks-per-node=2", {"ntasks-per-node": "2"}),
        ("#SBATCH --account\n#SBATCH --nodes=2", {"account": "--nodes=2"}),
        ("#SBATCH -N1\n#SBATCH hetjob\n#SBATCH -N2", {"nodes": "1"}),
        (" #SBATCH -N2\n# SBATCH -N2\n##SBATCH -N2\n#sbatch -N2\nls\n#SBATCH -N2", {}),
    ],
)
def test_options(text, options):
    header = read(text)
    assert {name: option.value for name, option in header.in_force.items()} == options
    assert header.flaws == ()


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("--nodes = 2", "stray-word"),
        ("--exclusive user", "stray-word"),
        ("-J a\\ b", "stray-word"),
        ("-J 'a", "open-quote"),
        ("--node=2", "ambiguous"),
        ("--image a", "unknown"),
        ("--hold=1", "unwanted-value"),
        ("--time", "missing-value"),
    ],
)
def test_flaws(line, kind):
    assert [flaw.kind for flaw in read(f"#SBATCH {line}").flaws] == [kind]


def test_spans():
    first, second = read("#SBATCH --time=1:00 -J 'a b'").options
    assert (first.span.text, first.value_span.text) == ("--time=1:00", "1:00")
    assert (second.span.text, second.value_span.text) == ("-J 'a b'", "'a b'")

from pathlib import Path

from slurmc import data
from tests.cli.running import slurmc


def test_the_list_has_each_profile():
    _, *rows = slurmc("sites").stdout.splitlines()
    names = ["alps", "aws-p4d", "aws-p5", "frontier", "lumi", "perlmutter"]
    assert [row.split()[0] for row in rows] == names


def test_a_printed_profile_is_a_start_for_one_s_own():
    Path("mine.yaml").write_text(slurmc("sites frontier").stdout)
    assert slurmc("sites mine.yaml").stdout_bytes == data.site_paths()["frontier"].read_bytes()


def test_a_fault_in_a_profile_is_shown():
    Path("mine.yaml").write_text("slurmc: 1\ncluster:\n  limits:\n    a: {max_time: 90}")
    result = slurmc("sites mine.yaml")
    assert (result.exit_code, "--> mine.yaml:4:19" in result.stderr) == (1, True)


def test_an_unknown_name_lists_the_known_ones():
    result = slurmc("sites xyz")
    assert (result.exit_code, "lumi or perlmutter" in result.stderr) == (2, True)

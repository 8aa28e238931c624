import pytest

from slurmc.source.diagnostic import InputError
from slurmc.source.span import Source
from slurmc.source.toml import parse_toml


def parse(text):
    return parse_toml(Source("train.toml", text))


def test_a_value_has_its_meaning_and_its_place():
    scalar = parse("[a]\nn = 1\n[b]\n  n = 1_024  # big\n").scalar("b", "n")
    assert (scalar.text, scalar.span.line, scalar.span.text) == ("1024", 4, "1_024")


def test_a_value_in_an_inline_table_points_at_the_table():
    assert parse("a = {n = 2}\n").scalar("a", "n").span.text == "{n = 2}"


def test_an_error_has_its_line():
    with pytest.raises(InputError, match="not valid TOML") as caught:
        parse("[a]\nn = \n")
    assert caught.value.diagnostic.span.line == 2


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "a" + ".a" * 100_000 + " = 1"])
def test_deep_nesting_is_refused(text):
    with pytest.raises(InputError) as caught:
        parse(text)
    assert caught.value.diagnostic.rule == "limit-exceeded"

"""Shows the arithmetic behind a finding, and the nearest values that work."""

from __future__ import annotations

from collections.abc import Mapping

from slurmc.facts.fact import Fact, Known
from slurmc.source.diagnostic import Label, listed
from slurmc.source.span import Span

Terms = Mapping[str, Fact[int]]


def times(terms: Terms) -> str:
    """`micro batch 4 × data parallel 12`, of the terms that are known."""
    return " × ".join(f"{name} {t.value}" for name, t in terms.items() if isinstance(t, Known))


def cite(terms: Mapping[str, Fact[object]], besides: Span | None = None) -> tuple[Label, ...]:
    """A label for each term that is written somewhere, and one at most for each place."""
    labels = {
        term.span: Label(term.span, _describe(name, term.value))
        for name, term in terms.items()
        if isinstance(term, Known) and term.origin != "default" and term.span != besides
    }
    return tuple(labels.values())


def _describe(name: str, value: object) -> str:
    # These are worked out, so the place shows where they come from and not their value.
    is_derived = name in ("data parallel", "world size")
    return f"gives {name} {value}" if is_derived else f"{name} is {value}"


def nearest_multiples(number: int, unit: int) -> str:
    """`480 or 528`."""
    below = number // unit * unit
    return listed(each for each in (below, below + unit) if each > 0)


def nearest_divisors(number: int, near: int, least: int = 1) -> str:
    """`4 or 10`: the divisors of `number` on either side of `near`."""
    divisors = [each for each in range(least, min(number, 4096) + 1) if not number % each]
    below = [each for each in divisors if each < near][-1:]
    above = [each for each in divisors if each > near][:1]
    return listed(below + above or [number])

"""Expands a spec's text and words ahead of time, as far as that can be done."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from slurmc.facts.fact import Fact, Known, Unknown
from slurmc.facts.process import Environment
from slurmc.facts.value import MAX_LENGTH, Gap, Meaning, Part, Piece, Symbol, Value
from slurmc.ir.values import FALSE_WORDS, Condition, EnvEntry, Number
from slurmc.shell import text as shell
from slurmc.shell.split import split_words
from slurmc.source.diagnostic import LIMIT_EXCEEDED, InputError, Label
from slurmc.source.span import Span

MAX_WORK = 250_000
_CHARACTERS_IN_A_PIECE = 100
_SLURM_SYMBOLS = {
    "SLURM_JOB_ID": Meaning.JOB_ID,
    "SLURM_JOB_NODELIST": Meaning.NODE_LIST,
    "SLURM_NODEID": Meaning.NODE_RANK,
    "SLURM_PROCID": Meaning.TASK_RANK,
    "SLURM_LOCALID": Meaning.LOCAL_RANK,
    "SLURMD_NODENAME": Meaning.HOSTNAME,
}


class Work:
    """Counts the pieces of text and the variables that one scenario has gone through."""

    def __init__(self) -> None:
        self.done = 1

    def add(self, amount: int, span: Span) -> None:
        self.done += amount
        if self.done > MAX_WORK:
            message = f"the spec's values have more than {MAX_WORK:,} pieces once they are expanded"
            help = "look for a variable that repeats another, or split the job"
            raise InputError(message, span, help, rule=LIMIT_EXCEEDED)


class Scope:
    """The variables at one point of the job. Raises InputError for a value that cannot work."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.values: dict[str, Value] = {}
        self.unset: set[str] = set()
        self.opaque = ""
        self.in_task = False

    def copy(self, span: Span) -> Scope:
        self.work.add(len(self.values), span)
        other = Scope(self.work)
        other.values, other.unset = dict(self.values), set(self.unset)
        other.opaque, other.in_task = self.opaque, self.in_task
        return other

    def environment(self) -> Environment:
        values = {
            name: value for name, value in self.values.items() if not name.startswith("SLURMC_")
        }
        return Environment(values, self.opaque)

    def set_fact(self, name: str, fact: Fact[int], span: Span) -> None:
        if isinstance(fact, Known):
            self.values[name] = Value.of(str(fact.value), fact.span)
        else:
            self.forget(name, fact.reason if isinstance(fact, Unknown) else "it has no value", span)

    def set_symbol(self, name: str, meaning: Meaning, span: Span) -> None:
        self.values[name] = Value((self._symbol(meaning, span),), span)

    def forget(self, name: str, reason: str, span: Span) -> None:
        self.values[name] = Value((Gap(name, reason, span),), span)

    def apply(self, entry: EnvEntry) -> None:
        holds = self.holds(entry.conditions)
        if holds is None:
            self.forget(entry.name, f"`{entry.name}` is set under a condition", entry.span)
        elif holds and entry.action == "unset":
            self.values.pop(entry.name, None)
            self.unset.add(entry.name)
        elif holds:
            new = self.text(entry.text)
            old = self._lookup(entry.name, entry.span)
            if entry.action != "value" and new.text == "":
                return
            if entry.action != "value" and old.text != "":
                self.work.add(len(old.parts), entry.span)
                first, last = (new, old) if entry.action == "prepend" else (old, new)
                new = Value((*first.parts, Piece(":", entry.span), *last.parts), new.span)
            self.values[entry.name] = new

    def holds(self, conditions: Iterable[Condition]) -> bool | None:
        texts = [(self._lookup(each.name, each.span).text, each.wanted) for each in conditions]
        if any(
            text is not None and (text.lower() in FALSE_WORDS) == wanted for text, wanted in texts
        ):
            return False
        return None if any(text is None for text, _ in texts) else True

    def number(self, number: Number) -> Known[int] | Unknown:
        if isinstance(number.value, int):
            return Known(number.value, number.span)
        value = self._lookup(number.value, number.span)
        if value.text is None or re.fullmatch("[1-9][0-9]{0,9}", value.text):
            return value.number()
        if self.opaque or not value.text:  # bash or the submitter may yet set it
            return Unknown(f"`{number.value}` is `{value.text}`")
        message = f"`{number.value}` is `{value.text[:40]}`, so the job would stop at its start"
        help = "it must be a whole number above 0, with no 0 in front"
        raise InputError(message, value.origin, help, related=(Label(number.span, "used here"),))

    def text(self, text: shell.Text) -> Value:
        parts: list[Part] = []
        length = 0
        for part in self._parts(text.parts):
            parts.append(part)
            length += len(part.text) if isinstance(part, Piece) else 0
            if max(length, len(parts)) > MAX_LENGTH:
                message = f"this value is longer than {MAX_LENGTH >> 10} KiB once it is expanded"
                raise InputError(message, text.span, rule=LIMIT_EXCEEDED)
        self.work.add(len(parts) + length // _CHARACTERS_IN_A_PIECE, text.span)
        value = Value(tuple(parts), text.span)
        # What repeating a variable has multiplied is kept in one piece.
        whole = value.text if len(parts) > 100 * len(text.parts) else None
        return value if whole is None else Value.of(whole, text.span)

    def words(self, words: Iterable[shell.Word]) -> Iterator[Value]:
        for word in words:
            if isinstance(word, shell.Text):
                yield self.text(word)
                continue
            value = self._lookup(word.name, word.span)
            if isinstance(word, shell.Optional) and (filled := _is_filled(value)) is not None:
                yield from self.words(word.words if filled else ())
            elif isinstance(word, shell.Spread) and value.text is not None:
                self.work.add(len(split := split_words(value.text) or ()), word.span)
                yield from (Value.of(each, value.origin) for each in split)
            else:
                reason = f"only the job knows what `{word.span.text}` gives"
                yield Value((Gap(word.span.text, reason, word.span, splits=True),), word.span)

    def _parts(self, parts: Iterable[shell.Part]) -> Iterator[Part]:
        for part in parts:
            if isinstance(part, shell.Literal):
                yield Piece(part.text, part.span)
                continue
            value = self._lookup(part.name, part.span)
            filled = _is_filled(value)
            if not part.operator or (filled and part.operator == ":-"):
                yield from value.parts
            elif filled is None:
                yield Gap(
                    part.span.text, f"only the job knows whether `{part.name}` is set", part.span
                )
            elif filled == (part.operator == ":+"):
                yield from self._parts(part.operand)

    def _lookup(self, name: str, span: Span) -> Value:
        if name in self.values:
            return self.values[name]
        if name in self.unset:
            return Value((), span)
        if name in _SLURM_SYMBOLS:
            return Value((self._symbol(_SLURM_SYMBOLS[name], span),), span)
        return Value((Gap(name, f"`{name}` is not set by the spec", span),), span)

    def _symbol(self, meaning: Meaning, span: Span) -> Symbol:
        return Symbol(meaning, "task" if self.in_task else "batch", span)


def _is_filled(value: Value) -> bool | None:
    if any(
        part.text if isinstance(part, Piece) else isinstance(part, Symbol) for part in value.parts
    ):
        return True
    return False if value.text is not None else None

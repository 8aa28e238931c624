"""Follows a submitted script from its first line to its traps."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from slurmc.facts.allocation import Allocation
from slurmc.facts.cluster import Cluster
from slurmc.facts.fact import Known
from slurmc.facts.job import Unchecked
from slurmc.facts.process import Environment, Placement
from slurmc.facts.script import SPOOLED, ScriptFacts
from slurmc.project.files import Files
from slurmc.script.allocation import read_allocation, slurm_variables
from slurmc.script.budget import PastLimit, Stop
from slurmc.script.interpreter import interpret
from slurmc.script.parse import Parser
from slurmc.script.programs import is_shell_script, shebang_options
from slurmc.script.record import Record
from slurmc.script.scripts import Script, run_script, set_options
from slurmc.script.shell import Scope, Shell
from slurmc.script.state import State
from slurmc.script.values import any_words, one_word
from slurmc.slurm.directives import MAX_WORDS, read_header
from slurmc.source.span import Source, Span

# An #SBATCH line, or a comment that was probably meant as one.
_DIRECTIVE = r"(?im)^[ \t]*#!?[ \t]*SBATCH\b[^\r\n]*"


class Followed(NamedTuple):
    allocation: Allocation
    env: Environment
    facts: ScriptFacts
    unchecked: tuple[Unchecked, ...]
    stop: Stop | None  # why it was not followed to its end
    reached: Span  # the statement of the script itself at which that happened


def follow(
    source: Source, cluster: Cluster | None, files: Files, folders: tuple[Path, ...]
) -> Followed:
    """`folders` are those from which it may be submitted."""
    header = read_header(source)
    record = Record(read_allocation(header, cluster), files)
    reached = first_line = source.line_span(1)
    shell = _batch_shell(Script(source), record, folders, first_line)
    comments: list[Span] = []
    stop = None
    is_bash = is_shell_script(Script(source)) or not source.text.startswith("#!")
    try:
        if header.unread:
            reached = header.unread
            raise PastLimit(f"its directives have more than {MAX_WORDS:,} words", header.unread)
        if is_bash:
            parser = Parser.of_file(source, record.budget)
            comments += parser.comments(_DIRECTIVE)
            for statement in parser.statements():
                reached = statement.span
                shell.run(statement)
                if shell.state.leaving:
                    break
            _run_traps(shell)
        else:
            shell.skip(first_line, "the script is not bash, so only its directives are checked")
    except Stop as error:
        stop = error
        shell.state.opaque = "the script was not read to its end"
    facts = ScriptFacts(
        source=source,
        header=header,
        runs=tuple(run._replace(loss=record.losses.get(i)) for i, run in enumerate(record.runs)),
        steps=tuple(record.steps),
        traps=tuple(record.traps),
        sightings=tuple(record.sightings),
        comments=tuple(comments),
        complete=is_bash and stop is None,
        may_hide_traps=record.may_hide_traps,
    )
    unchecked = tuple(dict.fromkeys(record.unchecked))
    return Followed(record.allocation, shell.state.environment(), facts, unchecked, stop, reached)


def _batch_shell(script: Script, record: Record, folders: tuple[Path, ...], span: Span) -> Shell:
    arguments = any_words("$@", "arguments are given when the job is submitted", span)
    state = State((arguments,), folders)
    state.variables = slurm_variables(record.allocation, span)
    set_options(state, shebang_options(script, span), span)
    one, path = Known(1, span, "default"), one_word("$0", SPOOLED, span)
    return Shell(state, Scope(Placement(one, one, one, None, {}), path, path), record, interpret)


def _run_traps(shell: Shell) -> None:
    for trap in {trap.span: trap for trap in shell.record.traps}.values():
        handler = shell.fork(shell.scope._replace(certain=False, trap=trap), trap.span)
        handler.state.leaving, handler.state.status_of = None, ()
        run_script(handler, Script(trap.action), trap.span)

"""Compiles a spec, and saves the script."""

from __future__ import annotations

import os
from pathlib import Path

from slurmc.driver.check import Checked, check_spec
from slurmc.driver.options import Options
from slurmc.source.diagnostic import CannotRun, InputError
from slurmc.source.span import Source


def compile_spec(source: Source, options: Options) -> Checked:
    """There is either a script or an error."""
    checked = check_spec(source, options)
    if checked.script or any(each.severity == "error" for each in checked.diagnostics):
        return checked
    message = "this spec has no `steps`, so it is only a parent for others"
    error = InputError(
        message, source.line_span(1), "add `steps`, or compile a spec that extends it"
    )
    return checked._replace(diagnostics=(*checked.diagnostics, error.diagnostic))


def refuse_to_overwrite(target: Path, inputs: list[Path]) -> None:
    is_input = target.exists() and any(p.exists() and target.samefile(p) for p in inputs)
    if is_input or target.name == ".slurmc.yaml":
        raise CannotRun(f"{target} is one of the spec's own files: choose another output")


def save_script(target: Path, script: str) -> None:
    """Executable, and whole or not at all. Raises CannotRun."""
    real = Path(os.path.realpath(target))
    draft = real.with_name(f".slurmc-{os.getpid()}-{os.urandom(4).hex()}")
    try:
        if target.exists() and not target.is_file():  # /dev/null, say, must not be replaced
            target.write_bytes(script.encode())
            return
        try:
            draft.touch(0o777, exist_ok=False)
            draft.write_bytes(script.encode())
            draft.replace(real)
        finally:
            if draft.exists():
                draft.unlink()
    except OSError as error:
        raise CannotRun(f"cannot write {target}: {error.strerror}") from None

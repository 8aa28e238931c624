"""Finds credentials in text, so that they can be reported and never printed."""

from __future__ import annotations

import re
from collections.abc import Iterator

NAME = r"(?i:token|api[_-]?key|access[_-]key|secret(?:[_-]key)?|passw(?:or)?d)"
VALUE = r"[A-Za-z0-9][\w+/=.-]{15,200}"
_CREDENTIAL = (
    r"\b((?:hf_|gh[pousr]_|github_pat_|glpat-|wandb_v1_|sk-(?:ant-|proj-))[\w-]{20,}"
    r"|AKIA[0-9A-Z]{16}\b)"
    rf"""|(?:{NAME}["']?(?:=|: +(?:\{{(?:default|value): +)?|:[-=])|[_-]{NAME} +|wandb login +)"""
    rf"""["']?({VALUE})(?![\w$(])"""
)
# The pattern is slow, so it is tried only on lines that hold one of these.
_HINT = r"token|key|secret|passw|wandb|hf_|gh._|github_|glpat|sk-|akia"


def find_credentials(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends."""
    offset = 0
    for line in text.splitlines(keepends=True):
        if re.search(_HINT, line.lower()):
            for found in re.finditer(_CREDENTIAL, line):
                start, end = found.span(found.lastindex or 0)
                if is_random(line[start:end]):
                    yield offset + start, offset + end
        offset += len(line)


def is_random(text: str) -> bool:
    """As against a name or a path, which is made of words, or a row of x's."""
    turns = len(re.findall("[0-9][A-Za-z]|[a-z][A-Z]|[A-Za-z][0-9]", text))
    is_no_word = turns >= max(4, len(text) // 8) or re.search("[A-Za-z0-9]{16}", text) is not None
    return is_no_word and len(set(text)) > 8 and not re.search("(?i)example|xxxx|your", text)


def masked(text: str) -> str:
    """With a star for each character of a credential."""
    for start, end in list(find_credentials(text)):
        text = text[:start] + "*" * (end - start) + text[end:]
    return text

"""Credentials that are written out."""

from __future__ import annotations

import re
from collections.abc import Iterator

from slurmc.ir.job import Job
from slurmc.ir.variables import env_entries
from slurmc.rules.lost_work.placeholders import has_placeholder
from slurmc.rules.rule import Context, Finding, rule
from slurmc.source.span import Source, Span

_NAME = r"(?i:token|api[_-]?key|access[_-]key|secret(?:[_-]key)?|passw(?:or)?d)"
_VALUE = r"[A-Za-z0-9][\w+/=.-]{15,200}"
_SECRET = (
    r"\b((?:hf_|gh[pousr]_|github_pat_|glpat-|wandb_v1_|sk-(?:ant-|proj-))[\w-]{20,}"
    r"|AKIA[0-9A-Z]{16}\b)"
    rf"""|(?:{_NAME}["']?(?:=|: +|:[-=])|[_-]{_NAME} +|wandb login +)["']?({_VALUE})(?![\w$(])"""
)


@rule("hardcoded-secret", "warning", per_scenario=False)
def hardcoded_secret(context: Context) -> Iterator[Finding]:
    # Not the files that a script sources: one of those is the right place for a secret.
    sources = {context.job.span.source}
    spans: list[Span] = []
    if spec := context.spec:
        sources |= {
            each.span.source
            for keys in (spec.params, env_entries(spec), spec.steps)
            for each in keys
        }
        spans += _in_long_forms(spec)
    for source in sources:
        matches = re.finditer(_SECRET, source.text)
        spans += [source.span(*found.span(found.lastindex or 0)) for found in matches]
    spans = [span for span in dict.fromkeys(spans) if _is_random(span.text)]
    masked = {source: _masked(source, spans) for source in {span.source for span in spans}}
    help = "revoke it, and export the new one before submitting"
    if spec:
        help = "revoke it, and declare a param with `secret: true` for the submitter to give"
    for span in spans:
        message = "this looks like a credential, which anyone who can read the file can use"
        yield Finding(message, span._replace(source=masked[span.source]), help)


def _in_long_forms(spec: Job) -> Iterator[Span]:
    """Where `default:` or `value:` stands between the name and the text."""
    named = [(param.name, param.default) for param in spec.params if not param.given]
    for name, text in (*named, *((entry.name, entry.text) for entry in env_entries(spec))):
        if text and re.search(f"{_NAME}$", name) and re.fullmatch(_VALUE, text.literal or ""):
            yield text.parts[0].span.through(text.parts[-1].span)


def _is_random(text: str) -> bool:
    """As against a name or a path, which is made of words, or a row of x's."""
    turns = len(re.findall("[0-9][A-Za-z]|[a-z][A-Z]|[A-Za-z][0-9]", text))
    is_no_word = turns >= max(4, len(text) // 8) or re.search("[A-Za-z0-9]{16}", text) is not None
    is_sample = has_placeholder(text) or re.search("(?i)example|xxxx|your", text) is not None
    return is_no_word and len(set(text)) > 8 and not is_sample


def _masked(source: Source, secrets: list[Span]) -> Source:
    """The excerpt would otherwise copy the secret into a CI log."""
    characters = list(source.text)
    for secret in secrets:
        if secret.source == source:
            characters[secret.start : secret.end] = "*" * (secret.end - secret.start)
    return Source(source.name, "".join(characters))

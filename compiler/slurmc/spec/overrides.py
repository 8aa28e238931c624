"""What the command line changes in a spec: --set, --param and --site."""

from __future__ import annotations

from collections.abc import Mapping as Dict
from types import MappingProxyType
from typing import NamedTuple

from slurmc.source.diagnostic import CannotRun, InputError, closest, listed
from slurmc.source.span import Assembled, Source
from slurmc.source.tree import MAX_DEPTH, Entry, Mapping, Node, Scalar, Sequence


class Overrides(NamedTuple):
    sets: tuple[str, ...] = ()  # each `path=value`
    params: Dict[str, str] = MappingProxyType({})
    site: str | None = None


def apply_set(tree: Mapping, assignment: str) -> Mapping:
    """The tree with one `--set a.b=value`. Raises InputError, or CannotRun if it is not one."""
    from slurmc.source.yaml import parse_yaml

    path, equals, text = assignment.partition("=")
    names = path.split(".")
    if not equals or not all(names) or len(names) > MAX_DEPTH:
        raise CannotRun(f"--set takes KEY.KEY=VALUE, such as slurm.nodes=4, not `{assignment}`")
    if names[0] in ("site", "extends", "slurmc"):
        raise CannotRun(f"--set cannot change `{names[0]}`" + "; use --site" * (names[0] == "site"))
    if names[:1] + names[2:3] == ["steps", "files"] and names[3:]:
        names[3:] = [".".join(names[3:])]  # a file's name has dots of its own
    source = Source("--set", assignment)
    keys, at = [], 0
    for name in names:
        keys.append(Scalar(name, source.span(at, at + len(name))))
        at += len(name) + 1
    span = source.span(at, len(assignment))
    if text.startswith(("[", "{", '"', "'")):
        value = parse_yaml(Assembled([(text, span)], span))
    else:
        value = Scalar(text, span, "" if text else '"')
    changed = _with(tree, keys, value)
    assert isinstance(changed, Mapping)
    return changed


def _with(node: Node | None, keys: list[Scalar], value: Node) -> Node:
    if not keys:
        return value
    key, *rest = keys
    if isinstance(node, Sequence):
        return _with_step(node, key, rest, value)
    if not isinstance(node, Mapping):
        # `launcher: torchrun` is short for a mapping, which `launcher.args=...` adds to.
        short = isinstance(node, Scalar) and key.text in ("config", "args")
        node = Mapping(
            {"type": Entry(key._replace(text="type"), node)} if node and short else {}, key.span
        )
    changed = Entry(key, _with(node.get(key.text), rest, value))
    if rest and key.text in node.entries:
        changed = changed._replace(key=node.entries[key.text].key)
    return node._replace(entries=node.entries | {key.text: changed})


def _with_step(steps: Sequence, key: Scalar, rest: list[Scalar], value: Node) -> Sequence:
    names = [item.scalar("name") if isinstance(item, Mapping) else None for item in steps.items]
    known = {name.text: index for index, name in enumerate(names) if name}
    if not known:
        raise InputError("a list can only be set whole", key.span, "give all of it: KEY=[a, b]")
    if key.text not in known:
        meant = closest(key.text, known)
        help = f"did you mean `{meant}`?" if meant else f"the steps are {listed(known, 'and')}"
        raise InputError(f"there is no step named `{key.text}`", key.span, help)
    items = list(steps.items)
    items[known[key.text]] = _with(items[known[key.text]], rest, value)
    return steps._replace(items=tuple(items))

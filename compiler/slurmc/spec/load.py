"""From a spec's text to its Job."""

from __future__ import annotations

from typing import NamedTuple

from slurmc.facts.cluster import Cluster
from slurmc.ir.job import Job
from slurmc.project.files import Files
from slurmc.project.settings import Settings
from slurmc.source.diagnostic import Diagnostic, InputError
from slurmc.source.span import Source
from slurmc.source.tree import Mapping, Scalar, Sequence
from slurmc.spec.checks import check_job
from slurmc.spec.document import is_refused, validated
from slurmc.spec.fields import Errors, Fields
from slurmc.spec.inherit import Inheritance, on_site
from slurmc.spec.lower import lower
from slurmc.spec.overrides import Overrides, apply_set
from slurmc.spec.sites import lower_cluster


class Loaded(NamedTuple):
    job: Job | None  # None for a parent, or if errors leave too little for lint to judge
    cluster: Cluster | None
    diagnostics: tuple[Diagnostic, ...]
    tree: Mapping | None = None  # after inheritance and --set


def load_spec(source: Source, files: Files, settings: Settings, overrides: Overrides) -> Loaded:
    inheritance = Inheritance(files)
    try:
        own = inheritance.with_parents(source)
        named = own.scalar("site")
        site = overrides.site or (settings.site if named is None else _usable(named))
        tree = on_site(inheritance.site(site, (source,)), own) if site else own
        for assignment in overrides.sets:
            tree = apply_set(tree, assignment)
    except InputError as error:
        return Loaded(None, None, (*inheritance.diagnostics, error.diagnostic))
    errors = Errors()
    errors.diagnostics += inheritance.diagnostics
    if overrides.sets:
        tree, refused = validated(tree)
        errors.diagnostics += refused

    fields = Fields(tree, own.entries["slurmc"].key.span, errors)
    site_name = site.text if isinstance(site, Scalar) else site
    has_facts = site_name or "cluster" in fields
    cluster = (
        lower_cluster(site_name or source.name, fields.section("cluster")) if has_facts else None
    )
    own_keys = {*own.entries, *(assignment.partition(".")[0] for assignment in overrides.sets)}
    job = lower(fields, own_keys, overrides.params, (cluster and cluster.gpu_vendor) or "nvidia")
    steps = fields.node("steps")
    if isinstance(steps, Sequence):
        check_job(job, fields, own_keys, complete=len(job.steps) == len(steps.items))
    sound = steps and not errors.lost and all(map(fields.is_valid, {"site", "extends"} & {*fields}))
    return Loaded(job if sound else None, cluster, tuple(dict.fromkeys(errors.diagnostics)), tree)


def _usable(name: Scalar) -> Scalar | None:
    return None if name.is_null or is_refused(name) else name

"""A fix of a rendered DaemonSet, as edits of the fields that it was rendered from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from webhook.common.text import some_of
from webhook.editing.steps import patched
from webhook.inputs.files.document import dotted
from webhook.inputs.manifests.manifest import Manifest
from webhook.inputs.manifests.source_fields import PLACEMENT, POD_SPEC, SourceField, content_of
from webhook.kube.daemonset import LEAVES_ANNOTATION
from webhook.kube.raw import Json, field_at
from webhook.placement.notes import Note
from webhook.report.fixes import json_patch
from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import Fix, Result, RuleFinding, SourceFix


class SourceEdits(NamedTuple):
    # By the keys of PLACEMENT: the source, and its new value.
    edits: dict[str, tuple[SourceField, Any]]
    # Why the sources cannot take the whole fix.
    obstacles: list[str]


def source_edits(manifest: Manifest, fixed: Json) -> SourceEdits | None:
    """None if no field that the fix changes has a source."""
    rendered = manifest.document.value
    changed = {
        name: (old, new)
        for name, path in PLACEMENT.items()
        if (old := field_at(rendered, *POD_SPEC, *path))
        != (new := field_at(fixed, *POD_SPEC, *path))
    }
    if changed.keys().isdisjoint(manifest.source_fields):
        return None
    found = SourceEdits({}, [])
    for name, (old, new) in changed.items():
        fields = manifest.source_fields.get(name, ())
        if not fields:
            found.obstacles.append(f"no field of --source fits its {name}")
        elif fields[1:]:
            names = some_of([str(field) for field in fields], limit=8)
            found.obstacles.append(f"its {name} may come from any of {names}")
        elif (value := _share_of_source(name, fields[0].value, old, new)) is None:
            found.obstacles.append(f"the fix changes {name} that {fields[0]} does not set")
        else:
            found.edits[name] = fields[0], value
    if fixed.get("metadata") != rendered.get("metadata"):
        found.obstacles.append(f"the fix also needs the annotation {LEAVES_ANNOTATION}")
    return found


def _share_of_source(name: str, written: Any, old: Any, new: Any) -> Any:
    """`new`, without what the chart adds by itself. None if the fix changes that part.

    An emptied field stays: without it, the chart's default would come back.
    """
    if name == "tolerations":
        own, share = content_of(name, written or []), list(new or [])
        for entry in old or ():
            if content_of(name, entry) in own:
                own.remove(content_of(name, entry))
            elif entry in share:
                share.remove(entry)
            else:
                return None
        return share
    if name == "nodeSelector":
        added = {key: value for key, value in (old or {}).items() if key not in (written or ())}
        selector = new or {}
        is_kept = added.items() <= selector.items()
        return {key: selector[key] for key in selector if key not in added} if is_kept else None
    if name == "nodeAffinity":
        return (new or {}) if written or not old else None
    return new or ""


def results_by_manifest(report: Report, manifests: Sequence[Manifest]) -> list[list[Result]]:
    """For each manifest, its result in each cluster."""
    groups: dict[object, list[list[Result]]] = {}
    written = (result for result in report.results if not (result.installed or result.deleted))
    for group in reversed(by_daemon_set(written)):
        groups.setdefault(group[0].daemon_set.key, []).append(group)
    return [(groups.get(manifest.daemon_set.key) or [[]]).pop() for manifest in manifests]


def with_source_fixes(report: Report, manifests: Sequence[Manifest], *, explain: bool) -> Report:
    """Each fix is told under its source's key. With `explain`, a note says where it is not."""
    replaced, notes = {}, list[Note]()
    for manifest, results in zip(manifests, results_by_manifest(report, manifests), strict=True):
        for result in results if manifest.source_fields else ():
            fix, obstacles = _in_sources(result.fix, manifest)
            findings = [_at_source(finding, fix, manifest) for finding in result.findings]
            replaced[id(result)] = replace(result, fix=fix, findings=findings)
            notes += (Note("no-single-source", f"{result.daemon_set}: {why}") for why in obstacles)
    return report._replace(
        results=[replaced.get(id(result), result) for result in report.results],
        notes=[*report.notes, *dict.fromkeys(notes if explain else ())],
    )


def _at_source(finding: RuleFinding, shared_fix: Fix | None, manifest: Manifest) -> RuleFinding:
    """A finding about the pod as a whole points at the source that its fix changes."""
    own_fix, _ = _in_sources(finding.fix, manifest)
    is_cleared = shared_fix and finding.rule.name not in shared_fix.left
    fix = own_fix or (shared_fix if is_cleared else None)
    places = [source.location for source in fix.sources.values()] if fix else []
    if places and finding.location == manifest.document.locate(*POD_SPEC):
        finding = replace(finding, location=places[0])
    return replace(finding, fix=own_fix)


def _in_sources(fix: Fix | None, manifest: Manifest) -> tuple[Fix | None, list[str]]:
    found = fix and source_edits(manifest, patched(manifest.document.value, json_patch(fix)))
    if not (fix and found):
        return fix, []
    sources = {
        name: SourceFix(dotted(field.path), field.location, field.value, value)
        for name, (field, value) in found.edits.items()
    }
    return fix._replace(sources=sources), found.obstacles

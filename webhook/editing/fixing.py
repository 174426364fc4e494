"""Finds the verified fixes that can be written, judges them together, and writes them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from webhook.common.errors import InputError, Location
from webhook.common.text import some_of
from webhook.editing.planning import EditedFile, Plan, plan_for
from webhook.editing.source_edits import results_by_manifest
from webhook.editing.steps import patched
from webhook.inputs.manifests.manifest import Manifest, manifest_from
from webhook.inputs.manifests.reading import ManifestSet, parse_manifests
from webhook.inputs.manifests.rendered import marks_of_rendering
from webhook.kube.daemonset import LEAVES_ANNOTATION
from webhook.placement.bitsets import without
from webhook.placement.forecast import NO_OLD_VERSION
from webhook.placement.notes import Note
from webhook.report.fixes import json_patch
from webhook.results.needs import Needs
from webhook.results.report import Report
from webhook.results.verdict import Fix, Result

Judge = Callable[[ManifestSet, Needs], Report]

# A rule with `action: audit` is only being tried out, so it changes no file.
_NEEDS = Needs(details=(), fix=("deny", "warn"), not_evaluated=False, before_and_after=True)
_MEANT = ("confirmed", "exempt", "rollback")


class Fixing:
    """Nothing is written until `write`. Manifests are known by their index in `manifests`."""

    def __init__(
        self, manifests: ManifestSet, namespace: str | None, judge: Judge, *, to_write: bool
    ) -> None:
        self.manifests = manifests
        self._namespace, self._judge = namespace, judge
        self._open = cache(lambda source: EditedFile.open(source, to_write=to_write))
        self._fixed: dict[int, Manifest] = {}
        self._cleared_rules: dict[int, list[str]] = {}
        self._refusals: dict[int, str] = {}
        self._first_results = self._results = self._judged({}, _NEEDS)
        self.plan = Plan({}, {}, {})
        # Denials share one fix. Once none is left, so do warnings.
        for verdict in ("deny", "warn"):
            self._fix(range(len(manifests.daemon_sets)), verdict)

    def write(self) -> list[Note]:
        """Says what was fixed. Afterwards, `manifests` are those of the files as they are."""
        notes = list(self._fixed_notes())
        written, errors = {}, []
        for path, file in self.plan.files.items():
            try:
                file.write()
                written[path] = file
            except InputError as error:
                errors.append(error)
        self.manifests = _reread(self.manifests, written, errors, self._namespace)
        return [note for note in notes if _real_path(note.location) in written]

    def refusals(self) -> Iterator[Note]:
        for index, refusal in sorted(self._refusals.items()):
            manifest = self.manifests.daemon_sets[index]
            document, message = manifest.document, f"{manifest.daemon_set} was not fixed: {refusal}"
            is_rendered = any(marks_of_rendering(document))
            place = document.locate() if is_rendered else Location(document.source)
            yield Note("not-fixed", message, is_warning=True, location=place)

    def _fix(self, indexes: Sequence[int], verdict: str) -> None:
        """All at once, as judging them one by one would take quadratic time.

        DaemonSets compete for ports and room, so two fixes may spoil each other. Those are then
        sought again in halves, each half after the fixes of the one before.
        """
        candidates, spoiled = dict(self._candidates(indexes, verdict)), []
        while candidates:
            fixed = self._fixed | candidates
            plan = plan_for(self.manifests.daemon_sets, fixed, self._open)
            if plan.refusals:
                reason = next(iter(plan.refusals.values()))
                for index in (plan.refusals.keys() & candidates.keys()) or [*candidates]:
                    self._refusals[index] = plan.refusals.get(index, reason)
                    del candidates[index]
                continue
            results, is_alone = self._judged(fixed, _NEEDS), len(candidates) == 1
            cleared = {
                index: _cleared_rules(self._results[index], results[index], strict=not is_alone)
                for index in candidates
            }
            if all(cleared.values()):
                self._fixed, self._results, self.plan = fixed, results, plan
                for index, rules in cleared.items():
                    self._cleared_rules.setdefault(index, []).extend(rules)
                break
            for index in (index for index, rules in cleared.items() if not rules):
                del candidates[index]
                if is_alone:
                    self._refusals[index] = "the edited file was judged no better"
                else:
                    spoiled.append(index)
        if spoiled:
            middle = (len(spoiled) + 1) // 2
            self._fix(spoiled[:middle], verdict)
            self._fix(spoiled[middle:], verdict)

    def _candidates(self, indexes: Sequence[int], verdict: str) -> Iterator[tuple[int, Manifest]]:
        for index in indexes:
            results = self._results[index]
            if index in self._refusals or (fix := _fix_to_write(results, verdict)) is None:
                continue
            if any(result.lacked_nodes for result in results):
                self._refusals[index] = "the fix could not be verified without the cluster's nodes"
                continue
            document = self._fixed.get(index, self.manifests.daemon_sets[index]).document
            try:
                value = patched(document.value, json_patch(fix))
                yield index, manifest_from(document.with_value(value), self._namespace)
            except InputError as error:
                self._refusals[index] = error.cause

    def _judged(self, fixed: Mapping[int, Manifest], needs: Needs) -> list[list[Result]]:
        written = self.manifests.daemon_sets
        daemon_sets = [fixed.get(index, manifest) for index, manifest in enumerate(written)]
        report = self._judge(replace(self.manifests, daemon_sets=daemon_sets), needs)
        return results_by_manifest(report, daemon_sets)

    def _fixed_notes(self) -> Iterator[Note]:
        with_notes = cache(lambda: self._judged(self._fixed, Needs(details=())))
        for index, fixed in sorted(self._fixed.items()):
            manifest = self.manifests.daemon_sets[index]
            rules = list(dict.fromkeys(self._cleared_rules[index]))
            message = f"{manifest.daemon_set}, for {some_of(rules, limit=8)}"
            if fixed.daemon_set.leaves != manifest.daemon_set.leaves:
                message += f"; its pods leave nodes, as {LEAVES_ANNOTATION} now says"
            elif _leaves_nodes(self._first_results[index], self._results[index]) and any(
                note.code == NO_OLD_VERSION
                for result in with_notes()[index]
                for note in result.not_evaluated
            ):
                message += (
                    "; its pods leave nodes, which is a drop if it is installed: "
                    f"with --old, the fix also sets {LEAVES_ANNOTATION}"
                )
            for edit in self.plan.edits[index]:
                document = edit.document
                place = document.locate(*edit.path) if edit.path else Location(document.source)
                ending = "; render it and check again" if edit.path else ""
                yield Note("fixed", message + ending, location=place)


def _fix_to_write(results: Sequence[Result], verdict: str) -> Fix | None:
    fix = next((result.fix for result in results if result.fix), None)
    # The annotation alone would only waive a drop, which is for its author to decide.
    if fix is None or fix.after == fix.before:
        return None
    is_denied = any(result.verdict == "deny" for result in results)
    if is_denied != (verdict == "deny"):
        return None
    warnings = [finding for result in results for finding in result.with_action("warn")]
    # The fix would undo an intended drop, a rollback or an exempt change.
    undoes_intent = not is_denied and any(finding.because in _MEANT for finding in warnings)
    return None if undoes_intent else fix


def _cleared_rules(before: Sequence[Result], after: Sequence[Result], *, strict: bool) -> list[str]:
    """Empty if the fix brings a denial or, if `strict`, a warning that is no old one."""
    was, now = (
        {
            (result.cluster, finding.rule.name, finding.code, finding.action): finding
            for result in results
            for finding in result.findings
        }
        for results in (before, after)
    )
    is_worse = any(
        finding.action == "deny" or (strict and finding.action == "warn" and not finding.because)
        for finding in (now[key] for key in now.keys() - was.keys())
    )
    if is_worse or not after or any(result.faults for result in after):
        return []
    return [finding.rule.name for key, finding in was.items() if key not in now]


def _leaves_nodes(before: Sequence[Result], after: Sequence[Result]) -> bool:
    return any(
        without(was.desired or 0, (now.desired or 0) | now.virtual_nodes)
        for was, now in zip(before, after, strict=True)
    )


def _reread(
    manifests: ManifestSet,
    written: Mapping[str, EditedFile],
    errors: list[InputError],
    namespace: str | None,
) -> ManifestSet:
    """With the manifests and the errors of the written files, whose lines have moved."""
    read = {os.path.realpath(manifest.document.source) for manifest in manifests.daemon_sets}
    parsed = {
        path: parse_manifests(file.content, file.source, namespace)
        for path, file in written.items()
        if path in read
    }
    fresh = {path: iter(found.daemon_sets) for path, found in parsed.items()}
    daemon_sets = [
        next(fresh[path])
        if (path := os.path.realpath(manifest.document.source)) in fresh
        else manifest
        for manifest in manifests.daemon_sets
    ]
    kept = [error for error in manifests.errors if _real_path(error.location) not in fresh]
    moved = [error for found in parsed.values() for error in found.errors]
    return replace(manifests, daemon_sets=daemon_sets, errors=[*kept, *moved, *errors])


def _real_path(location: Location | None) -> str:
    return os.path.realpath(location.file) if location else ""

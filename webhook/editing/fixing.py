"""Puts each DaemonSet's verified fix into its file's text, and judges what that text then says."""

import os
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle

from webhook.common.errors import InputError, Location
from webhook.common.text import some_of
from webhook.editing.files import EditedFile
from webhook.editing.splicing import UneditableError
from webhook.inputs.files.document import Document
from webhook.inputs.manifests.reading import ManifestSet, manifest_from, parse_manifests
from webhook.inputs.manifests.rendered import marks_of_rendering
from webhook.kube.daemonset import LEAVES_ANNOTATION
from webhook.placement.bitsets import without
from webhook.placement.forecast import NO_OLD_VERSION
from webhook.placement.notes import Note
from webhook.results.needs import Needs
from webhook.results.report import Report
from webhook.results.verdict import Fix

# Judges the DaemonSet at this position, as applied together with the others.
Judge = Callable[[ManifestSet, Needs, int], Report]

# A rule with `action: audit` is only being tried out, so it changes no file.
_NEEDS = Needs(details=(), fix=("deny", "warn"), guesses=False, not_evaluated=False, old_nodes=True)
_MEANT = ("confirmed", "exempt", "rollback")


class Fixing:
    """Nothing is written until `write`."""

    def __init__(
        self, manifests: ManifestSet, namespace: str | None, judge: Judge, *, to_write: bool
    ) -> None:
        self.manifests = manifests
        self._namespace, self._judge, self._to_write = namespace, judge, to_write
        # These two go by the file's real path.
        self.files: dict[str, EditedFile] = {}
        self.fixed: dict[str, list[InputError]] = {}
        self.refused: list[Note] = []
        # One at a time: DaemonSets compete for ports and room, so a fix must see the earlier ones.
        seen = set()
        for at, each in enumerate(manifests.daemon_sets):
            # A file may have been given twice.
            document = each.document
            place = os.path.realpath(document.source), document.locate().line, each.daemon_set.key
            if place not in seen:
                seen.add(place)
                self._fix(at)

    def write(self) -> None:
        """Afterwards, `manifests` are those of the files as they are."""
        for path, file in self.files.items():
            try:
                file.write()
                self._reread(file.source, file.content)
            except InputError as error:
                self._reread(file.source, file.original, error)
                del self.fixed[path]

    def _fix(self, at: int) -> None:
        manifest = self.manifests.daemon_sets[at]
        source, name = manifest.document.source, manifest.daemon_set
        path, cleared, leaves = os.path.realpath(source), list[str](), None
        report = first = self._judge(self.manifests, _NEEDS, at)
        try:
            # Denials share one fix. Once none is left, so do warnings.
            for verdict in ("deny", "warn"):
                if (fix := _fix_to_write(report, verdict)) is None:
                    continue
                _refuse_rendered(manifest.document)
                file = self.files.get(path) or EditedFile.open(source, to_write=self._to_write)
                daemon_sets = list(self.manifests.daemon_sets)
                file, document = file.with_fix(daemon_sets[at].document, fix)
                daemon_sets[at] = manifest_from(document, name.namespace)
                manifests = replace(self.manifests, daemon_sets=daemon_sets)
                before, report = report, self._judge(manifests, _NEEDS, at)
                cleared += _cleared_rules(before, report)
                self.files[path], self.manifests, leaves = file, manifests, fix.leaves or leaves
        except (UneditableError, InputError) as why:
            rendered = any(marks_of_rendering(manifest.document))
            place = manifest.document.locate() if rendered else Location(source)
            self.refused.append(
                Note("not-fixed", f"{name} was not fixed: {why}", is_warning=True, location=place)
            )
        found = (it for each in report.results for it in each.findings)
        for rule in {
            it.rule.name: 0 for it in found if it.guesses_intent and it.action in _NEEDS.fix
        }:
            cause = f"{name} was not fixed for {rule}: only you know which nodes it is meant for"
            self.refused.append(
                Note("not-fixed", cause, is_warning=True, location=Location(source))
            )
        if cleared:
            cause = f"{name}, for {some_of(list(dict.fromkeys(cleared)), limit=8)}"
            if leaves:
                cause += f"; its pods leave nodes, as {LEAVES_ANNOTATION} now says"
            elif self._drops_unjudged(at, first, report):
                cause += (
                    "; its pods leave nodes, which is a drop if it is installed: "
                    f"with --old, the fix also sets {LEAVES_ANNOTATION}"
                )
            self.fixed.setdefault(path, []).append(InputError(cause, Location(source)))

    def _drops_unjudged(self, at: int, before: Report, after: Report) -> bool:
        leaves_nodes = any(
            without(was.desired or 0, (now.desired or 0) | now.virtual_nodes)
            for was, now in zip(before.results, after.results, strict=True)
        )
        results = self._judge(self.manifests, Needs(details=()), at).results if leaves_nodes else ()
        return any(it.code == NO_OLD_VERSION for each in results for it in each.not_evaluated)

    def _reread(self, source: str, content: bytes, *more: InputError) -> None:
        """Replaces the manifests and the errors of one file, whose lines have moved."""
        found, was = parse_manifests(content, source, self._namespace), self.manifests
        fresh, path = cycle(found.daemon_sets), os.path.realpath(source)
        daemon_sets = [
            replace(next(fresh)) if os.path.realpath(each.document.source) == path else each
            for each in was.daemon_sets
        ]
        errors = [it for it in was.errors if not it.location or it.location.file != source]
        self.manifests = replace(
            was, daemon_sets=daemon_sets, errors=[*errors, *found.errors, *more]
        )


def _fix_to_write(report: Report, verdict: str) -> Fix | None:
    results = report.results
    fix = next((each.fix for each in results if each.fix), None)
    # The annotation alone would only waive a drop, which is for its author to decide.
    if fix is None or fix.after == fix.before:
        return None
    is_denied = any(each.verdict == "deny" for each in results)
    if is_denied != (verdict == "deny"):
        return None
    warnings = [finding for each in results for finding in each.with_action("warn")]
    if not is_denied and any(finding.because in _MEANT for finding in warnings):
        # The fix would undo an intended drop, a rollback or an exempt change.
        return None
    if any(each.lacked_nodes for each in results):
        raise UneditableError("the fix could not be verified without the cluster's nodes")
    return fix


def _refuse_rendered(document: Document) -> None:
    helm, kustomize = marks_of_rendering(document)
    if kustomize:
        raise UneditableError(
            "kustomize built it; run --fix on the base file, or put the fix into a patch"
        )
    if helm:
        raise UneditableError(
            "Helm rendered it; put the fix into the values, where a list must be given whole, "
            "and a key is removed with null"
        )


def _cleared_rules(before: Report, after: Report) -> list[str]:
    """Raises unless the edited text does what the fix promised."""
    was, now = _findings(before), _findings(after)
    is_worse = any(action == "deny" for *_, action in now.keys() - was.keys())
    cleared = [rule for finding, rule in was.items() if finding not in now]
    if is_worse or not cleared or any(each.faults for each in after.results):
        raise UneditableError("the edited file was judged no better")
    return cleared


def _findings(report: Report) -> dict[tuple[str | None, ...], str]:
    return {
        (result.cluster, each.rule.name, each.code, each.action): each.rule.name
        for result in report.results
        for each in result.findings
    }

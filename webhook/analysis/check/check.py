"""The webhook's verdict on manifests, before anything is applied."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from webhook.analysis.check.proposed_pools import ProposedPools
from webhook.analysis.check.pruning import orphaned_rules, pruned, removal, without_pruned
from webhook.analysis.check.selector_change import (
    as_replacement,
    changes_selector,
    selector_error,
    selector_notes,
)
from webhook.analysis.check.size_limits import judge_within_limits
from webhook.analysis.idle_rules import idle_rules
from webhook.analysis.pools.coverage import unjudged_pools
from webhook.common.errors import InputError
from webhook.inputs.manifests.reading import Manifest, ManifestSet
from webhook.inputs.snapshots.state import State
from webhook.kube.daemonset import DaemonSet
from webhook.placement.forecast import NO_OLD_VERSION
from webhook.placement.notes import Note
from webhook.policy.change import Change, RawChange, Requester, change_of
from webhook.policy.cluster_scope import scope_notes, scope_warnings
from webhook.policy.evaluation import Evaluation
from webhook.policy.finishing import lack_of_nodes
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.verdict import Fix, Result


class Judged(NamedTuple):
    written: Manifest
    result: Result
    # None where no other template can be tried in its place.
    evaluation: Evaluation | None = None


class ClusterCheck(NamedTuple):
    judged: Sequence[Judged]
    errors: Sequence[InputError]
    notes: Sequence[Note]
    # The cluster's other DaemonSets, if there are pools among the manifests.
    installed: Sequence[tuple[Result, Evaluation]] = ()


def check(
    policy: Policy,
    state: State,
    manifests: ManifestSet,
    old: ManifestSet | None,
    now: datetime,
    needs: Needs,
    requester: Requester | None = None,
    *,
    force: bool = False,
    only: int | None = None,
    prune: bool = False,
) -> ClusterCheck:
    """Without `old`, each manifest replaces the cluster's DaemonSet of its name.

    With `force`, one whose selector changes is deleted and created again. With `prune`, those
    that only `old` has are deleted. `only` is the position of the one manifest to judge; the others
    are still applied with it.
    """
    policy = policy.in_cluster(state.cluster.name)
    admitted = [policy.as_admitted(each) for each in manifests.daemon_sets]
    cluster = state.cluster.with_applied(each.daemon_set for each in admitted)
    olds = {it.daemon_set.key: policy.as_admitted(it) for it in old.daemon_sets} if old else {}
    judged, errors, notes = [], [], scope_notes(policy)
    pools = list(unjudged_pools(cluster, policy.settings))
    removed = pruned(manifests, old) if prune and old else []
    if removed and manifests.errors:
        removed = []
        message = "no removal was judged: a file that cannot be read may hold those DaemonSets"
        notes.append(Note("removals-not-judged", message))
    if removed:
        cluster = without_pruned(cluster, {each.daemon_set.key for each in removed})
    proposed = ProposedPools(policy, state, manifests, old)
    old_cluster, cluster = proposed.sides(cluster)
    for at in range(len(admitted)) if only is None else [only]:
        written, manifest = manifests.daemon_sets[at], admitted[at]
        earlier = olds.get(manifest.daemon_set.key)
        change = _change(manifest, earlier, state, requester)
        if changes_selector(change):
            if not force:
                errors.append(selector_error(manifest, change))
                continue
            change = as_replacement(change)
        notes += selector_notes(change, state.cluster)
        change = change._replace(
            mutation=policy.mutation_of(change.daemon_set), old_cluster=old_cluster
        )
        if old and change.old is None:
            message = f"{change.daemon_set} is not in --old, so it is judged as new"
            notes.append(Note("judged-as-new", message))
        result, evaluation = judge_within_limits(
            policy, state, cluster, change, manifest, earlier, now, needs
        )
        caveats = [it for it in result.not_evaluated if not (old and it.code == NO_OLD_VERSION)]
        result = result._replace(not_evaluated=[*caveats, *pools])
        judged.append(Judged(written, _with_fixes_for(written, result, change), evaluation))
    for gone in removed if only is None else ():
        change = Change(olds[gone.daemon_set.key].daemon_set, requester=requester)
        judged.append(
            Judged(gone, removal(policy, cluster, change, now, needs, gone.document.locate))
        )
        notes += orphaned_rules(policy, cluster, change.daemon_set)
    # Among a few manifests most rules match nothing, so only a near miss is worth a word.
    typos = [note for note in idle_rules(policy, cluster) if note.is_warning]
    notes += proposed.notes(cluster)
    installed = [*proposed.others(old_cluster, cluster, now, needs)] if only is None else []
    errors += proposed.errors
    errors += lack_of_nodes([*(each.result for each in judged), *(it for it, _ in installed)])
    return ClusterCheck(judged, errors, [*scope_warnings(policy), *typos, *notes], installed)


def _change(
    manifest: Manifest, old: Manifest | None, state: State, requester: Requester | None
) -> Change:
    daemon_set = manifest.daemon_set
    if live := state.cluster.daemon_sets.get(daemon_set.key):
        # An apply keeps an annotation that `kubectl annotate` has set.
        daemon_set = _filled_from(live, daemon_set, "confirm_drop", "leaves")
    new = daemon_set, manifest.revision
    if old:
        before = old.daemon_set
        before = _filled_from(live, before, "status", "uid", "created") if live else before
        return change_of(
            new,
            (before, old.revision),
            requester,
            raw=RawChange(manifest.document.value, old.document.value),
        )
    if live:
        return change_of(new, (live, state.revisions[live.key]), requester)._replace(
            old_is_live=True
        )
    return change_of(new, None, requester, raw=RawChange(manifest.document.value, None))


def _filled_from(live: DaemonSet, written: DaemonSet, *fields: str) -> DaemonSet:
    missing = {name: getattr(live, name) for name in fields if not getattr(written, name)}
    return written.model_copy(update=missing)


def _with_fixes_for(written: Manifest, result: Result, change: Change) -> Result:
    """A fix is found on the mutated template, and must patch the manifest as it is written."""
    if (mutation := change.mutation) is None:
        return result
    pod = written.daemon_set.pod

    def unmutated(fix: Fix | None) -> Fix | None:
        return fix and fix._replace(before=pod, after=mutation.removed_from(fix.after, pod))

    findings = [each._replace(fix=unmutated(each.fix)) for each in result.findings]
    return result._replace(findings=findings, fix=unmutated(result.fix))

"""The webhook's verdict on manifests, before anything is applied."""

from dataclasses import replace
from datetime import datetime

from webhook.inputs.manifests.reading import Manifest, ManifestSet
from webhook.inputs.snapshots.state import State
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change, change_of
from webhook.policy.finishing import finish, lack_of_nodes
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.verdict import Checked


def check(
    policy: Policy,
    state: State,
    manifests: ManifestSet,
    old: ManifestSet | None,
    now: datetime,
    needs: Needs,
) -> Checked:
    """Without `old`, each manifest replaces the cluster's DaemonSet of its name."""
    cluster = with_manifests(state.cluster, manifests)
    olds = {each.daemon_set.key: each for each in old.daemon_sets} if old else {}
    results, notes = [], []
    for manifest in manifests.daemon_sets:
        change = _change(manifest, olds.get(manifest.daemon_set.key), state)
        if old and change.old is None:
            notes.append(f"{change.daemon_set} is not in --old, so it is judged as new")
        results.append(finish(judge(policy, cluster, change, now), needs, manifest.document.locate))
    return Checked(results, [*manifests.errors, *lack_of_nodes(results)], notes)


def with_manifests(cluster: Cluster, manifests: ManifestSet) -> Cluster:
    """DaemonSets that are applied together compete for ports, and may share the nodes out."""
    together = {each.daemon_set.key: each.daemon_set for each in manifests.daemon_sets}
    return replace(cluster, daemon_sets={**cluster.daemon_sets, **together})


def _change(manifest: Manifest, old: Manifest | None, state: State) -> Change:
    daemon_set = manifest.daemon_set
    live = state.cluster.daemon_sets.get(daemon_set.key)
    if live and live.confirm_drop and not daemon_set.confirm_drop:
        # An apply keeps an annotation that `kubectl annotate` has set.
        daemon_set = daemon_set.model_copy(update={"confirm_drop": live.confirm_drop})
    new = daemon_set, manifest.revision
    if old is None:
        return change_of(new, (live, state.revisions[live.key]) if live else None)
    before = old.daemon_set
    if live and not before.status:
        before = before.model_copy(update={"status": live.status})
    return change_of(new, (before, old.revision))

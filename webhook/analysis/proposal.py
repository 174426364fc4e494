"""The Change that applying some manifests to a cluster would be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from webhook.analysis.pools.changes import with_proposed_pools
from webhook.common.errors import InputError
from webhook.common.flow_yaml import flow_yaml
from webhook.common.text import shortened, some_of
from webhook.inputs.companions import Companion, companions_in, with_companions
from webhook.inputs.manifests.manifest import Manifest
from webhook.inputs.manifests.reading import ManifestSet
from webhook.inputs.objects import kind_of
from webhook.inputs.snapshots.state import State
from webhook.kube import kinds
from webhook.kube.daemonset import SELECTOR_FIELD, DaemonSet
from webhook.kube.labels import LabelSelector
from webhook.kube.node_pool import NodePool
from webhook.placement.cluster import Cluster
from webhook.placement.notes import Note
from webhook.policy.change import Change, DaemonSetChange, Requester, update_of
from webhook.policy.policy import Policy


@dataclass(frozen=True, kw_only=True)
class Proposal:
    change: Change
    companions: Sequence[Companion]
    errors: Sequence[InputError]
    notes: Sequence[Note]


def may_affect_installed(manifests: ManifestSet) -> bool:
    """A ServiceAccount alone does not: a chart whose DaemonSet is turned off still has that."""
    documents = (*manifests.companions, *manifests.replaced)
    return any(kind_of(document) is not kinds.SERVICE_ACCOUNT for document in documents)


def proposal_of(
    policy: Policy,
    state: State,
    manifests: ManifestSet,
    old: ManifestSet | None = None,
    requester: Requester | None = None,
    *,
    force: bool = False,
    prune: bool = False,
) -> Proposal:
    """An object's old version is that in `old`, or else the cluster's.

    With `force`, a DaemonSet whose selector changes is deleted and created again. With `prune`,
    what only `old` has is deleted.
    """
    errors, notes, changes = list[InputError](), list[Note](), []
    olds = {manifest.daemon_set.key: manifest for manifest in old.daemon_sets} if old else {}
    applied = []
    homes = _homes_by_name(state.cluster)
    for manifest in manifests.daemon_sets:
        elsewhere = homes.get(manifest.daemon_set.name)
        if manifest.lacks_namespace and elsewhere and "default" not in elsewhere:
            errors.append(_namespace_error(manifest, elsewhere))
            continue
        change = _change(policy, state, manifest, olds.get(manifest.daemon_set.key), requester)
        applied.append(change.daemon_set)
        if _changes_selector(change):
            if not force:
                errors.append(_selector_error(manifest, change))
                continue
            change = replace(
                change, replaces=True, spec_changed=True, template_changed=True, specs=None
            )
        changes.append(change)
        notes += _notes_on(change, state.cluster, has_old=old is not None)

    companions = companions_in(manifests.companions, errors)
    if prune and old and (manifests.errors or errors):
        prune = False
        message = "no removal was judged: a file that cannot be read may hold those DaemonSets"
        notes.append(Note("removals-not-judged", message))
    kept = {daemon_set.key for daemon_set in applied}
    changes += (
        DaemonSetChange(
            daemon_set=policy.as_admitted(manifest).daemon_set,
            deleted=True,
            requester=requester,
            manifest=manifest,
        )
        for key, manifest in olds.items()
        if prune and key not in kept
    )

    # The change may be the very one that repairs an object, so a fault in the old one is no error.
    earlier = companions_in(old.companions if old else (), [])
    if not prune:
        names = {companion.identity for companion in companions}
        earlier = [companion for companion in earlier if companion.identity in names]
    earlier += companions_in(manifests.replaced, [])
    before, after = _sides(state.cluster, companions, earlier)
    before = before.with_applied(change.old for change in changes if change.old)
    after = after.with_applied(applied).without_daemon_sets(
        {change.daemon_set.key for change in changes if change.deleted}
    )
    return Proposal(
        change=Change(before=before, after=after, daemon_sets=changes),
        companions=companions,
        errors=errors,
        notes=notes,
    )


def _sides(
    cluster: Cluster, new: Sequence[Companion], old: Sequence[Companion]
) -> tuple[Cluster, Cluster]:
    """What is in `old` and not in `new` is deleted."""
    (new_pools, new), (old_pools, old_others) = _pools_apart(new), _pools_apart(old)
    deleted = old_pools.keys() - new_pools.keys()
    before, after = with_proposed_pools(
        with_companions(cluster, old), [*new_pools.values()], deleted
    )
    return before, with_companions(after, new, replacing=old_others)


def _pools_apart(companions: Sequence[Companion]) -> tuple[dict[str, NodePool], list[Companion]]:
    pools = {pool.model.name: pool.model for pool in companions if pool.kind is kinds.NODE_POOL}
    return pools, [other for other in companions if other.kind is not kinds.NODE_POOL]


def _change(
    policy: Policy,
    state: State,
    written: Manifest,
    old: Manifest | None,
    requester: Requester | None,
) -> DaemonSetChange:
    admitted = policy.as_admitted(written)
    daemon_set = admitted.daemon_set
    if live := state.cluster.daemon_sets.get(daemon_set.key):
        # An apply keeps an annotation that `kubectl annotate` has set.
        daemon_set = _filled_from(live, daemon_set, "confirm_drop", "leaves")
    new = daemon_set, admitted.revision
    if old:
        old = policy.as_admitted(old)
        before = old.daemon_set
        before = _filled_from(live, before, "status", "uid", "created") if live else before
        change = update_of(new, (before, old.revision), requester)
    elif live:
        change = update_of(new, (live, state.revisions[live.key]), requester)
    else:
        # The API server drops the status of a new object.
        created = daemon_set.model_copy(update={"status": None})
        change = DaemonSetChange(daemon_set=created, requester=requester)
    return replace(
        change,
        manifest=written,
        mutation=policy.mutation_of(daemon_set),
        old_is_live=bool(live and not old),
    )


def _filled_from(live: DaemonSet, written: DaemonSet, *fields: str) -> DaemonSet:
    missing = {name: getattr(live, name) for name in fields if not getattr(written, name)}
    return written.model_copy(update=missing)


def _homes_by_name(cluster: Cluster) -> dict[str, list[str]]:
    homes: dict[str, list[str]] = {}
    for namespace, name in cluster.daemon_sets:
        homes.setdefault(name, []).append(namespace)
    return homes


def _namespace_error(manifest: Manifest, homes: Sequence[str]) -> InputError:
    """Judged in `default`, an update would pass as new, and escape the rules that name it."""
    namesakes = some_of([f"{home}/{manifest.daemon_set.name}" for home in homes])
    return manifest.document.error(
        f"there is no namespace, and the cluster has {namesakes}; "
        f"give -n {'NAMESPACE' if homes[1:] else homes[0]}, or -n default for a new one",
        "metadata",
    )


def _changes_selector(change: DaemonSetChange) -> bool:
    """`spec.selector` is immutable. The API server refuses that before any webhook hears of it."""
    new, old = change.daemon_set, change.old
    if old is None:
        return False
    if old.selector:
        return new.selector != old.selector
    # An older snapshot lacks it. Whatever it was, it matched the old template's labels.
    return bool(old.pod_labels) and not LabelSelector.model_validate(new.selector).matches(
        old.pod_labels
    )


def _selector_error(manifest: Manifest, change: DaemonSetChange) -> InputError:
    before = change.old and change.old.selector
    was = shortened(flow_yaml(before), 200) if before else "it"
    return manifest.document.error(
        f"immutable, so the API server refuses this update of {change.daemon_set}; "
        f"restore {was}, or pass --force if the DaemonSet will be deleted and created again",
        "spec",
        "selector",
    )


def _notes_on(change: DaemonSetChange, cluster: Cluster, *, has_old: bool) -> list[Note]:
    if has_old and change.old is None:
        return [
            Note("judged-as-new", f"{change.daemon_set} is not in --old, so it is judged as new")
        ]
    selector_is_unknown = change.old_is_live and not cluster.knows(kinds.DAEMON_SET, SELECTOR_FIELD)
    if selector_is_unknown and change.spec_changed and not change.replaces:
        message = (
            f"{change.daemon_set}: not evaluated: whether spec.selector changes; "
            "the snapshot is too old to have it"
        )
        return [Note("not-evaluated", message)]
    return []

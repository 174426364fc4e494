"""The Change that a review of a DaemonSet asks for."""

from dataclasses import replace
from datetime import datetime

from webhook.cluster.deleted_store import DeletedStore
from webhook.cluster.deletions import REMEMBERED_SECONDS
from webhook.common import deadline
from webhook.kube.daemonset import DaemonSet
from webhook.placement.cluster import Cluster
from webhook.policy.change import Change, DaemonSetChange, Requester, StoredSpec, change_of
from webhook.server.admission.review import Review


def change_in(
    review: Review, cluster: Cluster, store: DeletedStore | None, now: datetime
) -> Change:
    requester = Requester(review.user, review.groups)
    if review.operation == "DELETE":
        deleted = DaemonSet.model_validate(review.old)
        asked = DaemonSetChange(daemon_set=deleted, deleted=True, requester=requester)
        after = cluster.without_daemon_sets({deleted.key})
        return Change(before=cluster, after=after, daemon_sets=[asked])
    daemon_set = DaemonSet.model_validate(review.new)
    if review.namespace and daemon_set.namespace != review.namespace:
        daemon_set = daemon_set.model_copy(update={"namespace": review.namespace})
    new = daemon_set, StoredSpec(review.new["spec"])
    if review.old is None:
        asked = _with_predecessor(change_of(new, None, requester), cluster, store, now)
    else:
        deadline.check()
        old = DaemonSet.model_validate(review.old), StoredSpec(review.old["spec"])
        asked = change_of(new, old, requester)
    return Change(before=cluster, after=cluster, daemon_sets=[asked])


def _with_predecessor(
    create: DaemonSetChange, cluster: Cluster, store: DeletedStore | None, now: datetime
) -> DaemonSetChange:
    """A create is held against the last DaemonSet of its name, if one is remembered."""
    key = create.daemon_set.key
    # After a forced replace, the news of the deletion may or may not have reached us.
    last = cluster.daemon_sets.get(key)
    if last is None or last.deletion_timestamp:
        last = cluster.recently_deleted.get(key)
    if last:
        return replace(create, old=last, replaces=True)
    if deleted := store and store.find(key, now):
        is_late = (now - deleted.at).total_seconds() > REMEMBERED_SECONDS
        return replace(create, old=deleted.daemon_set, replaces=True, restores=is_late)
    return create

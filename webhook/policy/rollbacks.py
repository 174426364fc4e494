"""Whether an update goes back to a template that the DaemonSet has had, by its revisions."""

from datetime import datetime, timedelta
from typing import Literal

from webhook.placement.cluster import Cluster
from webhook.policy.change import DaemonSetChange
from webhook.policy.policy import Policy

# `undo` goes back to the revision just before, and soon. Any other rollback is `older`.
Rollback = Literal["undo", "older"]

UNDO_WITHIN = timedelta(hours=1)


def rollback_of(
    change: DaemonSetChange, policy: Policy, cluster: Cluster, now: datetime
) -> Rollback | None:
    if change.old is None or change.specs is None:
        return None
    earlier = list(cluster.revisions_of(change.old.uid))
    if not earlier:
        return None
    wanted, current = (spec.template for spec in change.specs)
    # A restart makes a revision with the same template, and is no new release.
    release = None
    while earlier and earlier[-1].template == current:
        release = earlier.pop()
    if wanted == current or all(each.template != wanted for each in earlier):
        return None
    if earlier[-1].template != wanted:
        return "older"
    if release is None:
        # On admission, the release is so new that its revision has not reached us.
        return "undo" if change.on_admission else "older"
    # A gap in the numbers means that a revision between the two was pruned, or used again.
    is_next = release.revision == earlier[-1].revision + 1
    # Adopting an orphaned revision also renews the time at which it became current.
    created, since = change.old.created, release.became_current
    is_own = not (created and release.created and release.created < created)
    return "undo" if is_next and is_own and since and now - since <= UNDO_WITHIN else "older"

"""Whether an update goes back to a template that the DaemonSet has had, by its revisions."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from webhook.kube.controller_revision import ControllerRevision
from webhook.kube.revision import altered_annotations
from webhook.placement.cluster import Cluster
from webhook.policy.change import DaemonSetChange
from webhook.policy.policy import Policy

# `undo` goes back to the revision just before, and soon. Any other rollback is `older`.
# `unsettled` waives nothing: it goes to a revision that was undone, or made under break-glass.
Rollback = Literal["undo", "older", "unsettled"]

UNDO_WITHIN = timedelta(hours=1)


def rollback_of(
    change: DaemonSetChange, policy: Policy, cluster: Cluster, now: datetime
) -> Rollback | None:
    if change.old is None or change.specs is None:
        return None
    revisions = cluster.revisions_of(change.old.uid)
    if not revisions:
        return None
    wanted, current = (spec.template for spec in change.specs)
    if wanted == current or all(made.template != wanted for made in revisions):
        return None
    if not _was_settled(wanted, revisions, policy):
        return "unsettled"
    # A restart makes a revision with the same template, and is no new release.
    earlier, release = list(revisions), None
    while earlier[-1].template == current:
        release = earlier.pop()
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


def _was_settled(template: str, revisions: Sequence[ControllerRevision], policy: Policy) -> bool:
    """Whether this earlier template was neither undone nor an emergency's."""
    # A creation time has whole seconds, so the template's generation breaks ties.
    by_age = sorted(revisions, key=lambda made: (made.created, made.generation, made.revision))
    positions = [index for index, made in enumerate(by_age) if made.template == template]
    first = positions[0]
    # An undo gives an older revision the next number.
    last_number = max(by_age[index].revision for index in positions)
    if any(older.revision > last_number for older in by_age[:first]):
        return False
    # A revision copies the annotations that the DaemonSet had when it was made.
    previous = by_age[first - 1].annotation_digests if first else {}
    announced = altered_annotations(by_age[first].annotation_digests, previous)
    return all(exemption.annotation not in announced for exemption in policy.exemptions)

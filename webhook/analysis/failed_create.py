"""What the controller says of pods that the API server refused, whether we predict it or not."""

from collections.abc import Iterator

from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import EVENT
from webhook.placement.cluster import Cluster
from webhook.placement.notes import Note


def lacks_pods(daemon_set: DaemonSet) -> bool:
    status = daemon_set.status
    return bool(status and status.current_number_scheduled < status.desired_number_scheduled)


def failed_create(daemon_set: DaemonSet, cluster: Cluster) -> Iterator[Note]:
    """The latest Event. One outlives its cause by an hour, so the status must bear it out."""
    if cluster.standing(daemon_set.key) is not daemon_set:
        return  # A manifest has had no pods yet.
    events = cluster.of(EVENT).get(daemon_set.key, ())
    ours = [event for event in events if event.object_uid in (daemon_set.uid, "")]
    # With maxSurge, the old pods stay while their replacements are refused.
    if ours and (lacks_pods(daemon_set) or daemon_set.surges or not daemon_set.status):
        latest = ours[-1]
        when = f" at {latest.last_timestamp}" if latest.last_timestamp else ""
        yield Note("failed-create", f"was refused a pod{when}: {latest.refusal}")

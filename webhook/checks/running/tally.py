"""How many of some nodes have a Ready pod of one of some DaemonSets, and why the others have none.

The pods settle every node. A status only counts pods, so by statuses the tally has two bounds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from webhook.checks.sdk import Detail, JudgedPlacement
from webhook.common.text import counted
from webhook.common.times import parse_time
from webhook.kube.kinds import Key
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.causes import Cause, first_causes


class Grace:
    """What is too recent to be held against a DaemonSet: new nodes, and a rollout's new pods."""

    def __init__(self, length: timedelta, now: datetime) -> None:
        self._length, self._now = length, now
        # The first end of all the periods that were asked about and still last.
        self.ends: datetime | None = None

    def covers(self, start: datetime | str | None, periods: int = 1) -> bool:
        """What has no time gets no grace, and a time far in the future earns none either."""
        since = parse_time(start) if isinstance(start, str) else start
        if since is None or not self._length:
            return False
        age, length = (self._now - since).total_seconds(), self._length.total_seconds() * periods
        if abs(age) >= length:
            return False
        end = self._now + timedelta(seconds=min(length - age, self._length.total_seconds()))
        self.ends = min(self.ends or end, end)
        return True


@dataclass(kw_only=True)
class Tally:
    at_least: int
    at_most: int
    # Known to have a Ready pod, and known to have none. Each node has its first cause.
    ready: NodeSet
    missing: Sequence[Cause] = ()
    # What a status shows without naming the nodes, by DaemonSet.
    short: dict[Key, Detail]
    # A rollout is replacing the pod on these nodes or, by the status, on up to so many.
    replacing: NodeSet = 0
    may_be_replacing: int = 0


def tally_of(placements: Sequence[JudgedPlacement], nodes: NodeSet, grace: Grace) -> Tally:
    ready = nodes & union(placed.pods.ready.certain for placed in placements)
    tally = Tally(at_least=ready.bit_count(), at_most=ready.bit_count(), ready=ready, short={})
    possible = ready
    if placements[0].pods.were_read:
        for placed in placements:
            tally.replacing |= without(_being_replaced(placed, grace) & nodes, ready)
    else:
        possible = _add_statuses(tally, placements, nodes, grace)
    if missing := without(nodes, possible | tally.replacing):
        tally.missing = first_causes(_why_missing(placements, missing), missing)
    return tally


def _add_statuses(
    tally: Tally, placements: Sequence[JudgedPlacement], nodes: NodeSet, grace: Grace
) -> NodeSet:
    """Returns the nodes that may have a Ready pod."""
    # `claimed` keeps two DaemonSets from being credited for one node.
    claimed = possible = tally.ready
    open_nodes = without(nodes, tally.ready)
    for placed in placements:
        pods = placed.pods
        if unsettled := placed.placement.desired & open_nodes:
            tally.at_least += pods.ready.within(without(unsettled, claimed)).at_least
            tally.at_most += pods.ready.within(unsettled).at_most
            claimed |= unsettled
            if is_rolling := _may_be_rolling(placed, grace):
                tally.may_be_replacing += min(pods.most_unready, unsettled.bit_count())
            tally.short[placed.placement.daemon_set.key] = _status_detail(placed, is_rolling)
        # The status does not say whether a pod that outlived a taint is Ready.
        stranded = pods.stranded.within(open_nodes)
        tally.at_most += stranded.at_most
        possible |= unsettled | stranded.nodes
    tally.at_most = min(tally.at_most, possible.bit_count())
    return possible


def _status_detail(placed: JudgedPlacement, is_rolling: bool) -> Detail:
    daemon_set, status = placed.placement.daemon_set, placed.pods.status
    if status is None:
        return Detail(f"{daemon_set} has no status")
    wanted = counted(status.number_ready + placed.pods.most_unready, "pod")
    during = ", during a rollout" if is_rolling else ""
    return Detail(f"{daemon_set} has {status.number_ready} of {wanted} Ready{during}")


def _why_missing(placements: Sequence[JudgedPlacement], nodes: NodeSet) -> Iterator[Cause]:
    """A DaemonSet that has a pod on a node has the best reason, and next one that selects it."""
    for placed in placements:
        if placed.pods.were_read and (
            tried := nodes & (placed.placement.desired | placed.pods.present)
        ):
            # The forecast explains a pod that is missing or Pending, and not one that has started.
            unstarted = without(tried, placed.pods.started)
            yield from placed.pods.troubles
            yield from (cause.among(unstarted) for cause in placed.forecast.causes)
            yield from (cause.among(tried) for cause in placed.pods.why_not_ready)
    for placed in placements:
        yield from placed.why_not_running(nodes & placed.placement.selected)
    for placed in placements:
        yield from placed.why_not_running(nodes)


def _being_replaced(placed: JudgedPlacement, grace: Grace) -> NodeSet:
    """Only in a rollout: a pod that is evicted and made again for ever is always new, too."""
    pods, fleet = placed.pods, placed.fleet
    new = [pod for pod in pods.all if grace.covers(pod.created)]
    # At a rollout's last pod, the only sign of it is a new pod on an old node.
    is_ending = pods.last_update is not None and any(
        pod.ready and not grace.covers(node.created)
        for pod in new
        for node in fleet.members(fleet.named(pod.node))
    )
    if not (grace.covers(pods.last_update) or is_ending or (new and pods.are_partly_updated)):
        return 0
    old = [pod for pod in pods.all if pod.terminating]
    return fleet.all_named(pod.node for pod in [*new, *old]) & placed.placement.desired


def _may_be_rolling(placed: JudgedPlacement, grace: Grace) -> bool:
    """A rollout that has taken more than the grace period for each new pod has stalled."""
    status, updated = placed.pods.status, placed.pods.last_update
    if not (status and placed.placement.daemon_set.rolls and placed.pods.are_partly_updated):
        return grace.covers(updated)
    return updated is None or grace.covers(updated, status.updated_number_scheduled)

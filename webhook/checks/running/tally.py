"""How many of some nodes have a Ready pod of one of some DaemonSets, and why the others have none.

The pods settle every node. A status only counts pods, so by statuses the tally has two bounds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from webhook.checks.running.grace import Grace, being_replaced, may_be_rolling
from webhook.checks.sdk import Detail, JudgedPlacement
from webhook.common.text import counted
from webhook.kube.kinds import Key
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, first_causes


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
    ready = 0
    for placed in placements:
        ready |= placed.pods.ready.certain & nodes
    tally = Tally(at_least=ready.bit_count(), at_most=ready.bit_count(), ready=ready, short={})
    possible = ready
    if placements[0].pods.were_read:
        for placed in placements:
            tally.replacing |= without(being_replaced(placed, grace) & nodes, ready)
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
            if is_rolling := may_be_rolling(placed, grace):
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

"""Readiness from the DaemonSets' statuses. They count pods and name no node, so this has bounds."""

from collections.abc import Sequence

from webhook.checks.running.grace import Grace, is_partly_updated, last_update
from webhook.checks.running.tally import Tally, why_no_pod
from webhook.checks.sdk import Detail, JudgedPlacement
from webhook.common.text import counted
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import first_causes
from webhook.placement.controller import Placement
from webhook.placement.stranded import stranded_pods


def tally_by_status(placements: Sequence[JudgedPlacement], nodes: NodeSet, grace: Grace) -> Tally:
    ready = 0
    for each in (placed.placement for placed in placements):
        if not _not_ready(each):
            ready |= each.desired & nodes
    at_least = at_most = ready.bit_count()
    # `claimed` keeps two DaemonSets from being credited for one node.
    claimed = possible = ready
    may_be_replacing, short = 0, {}
    for each in (placed.placement for placed in placements):
        status, not_ready = each.daemon_set.status, _not_ready(each)
        if unsettled := without(each.desired & nodes, ready):
            at_least += max(without(unsettled, claimed).bit_count() - not_ready, 0)
            at_most += min(
                unsettled.bit_count(), status.number_ready if status else len(each.fleet)
            )
            claimed |= unsettled
            possible |= unsettled
            is_rolling = _may_be_rolling(each, grace)
            may_be_replacing += min(not_ready, unsettled.bit_count()) if is_rolling else 0
            short[each.daemon_set.key] = _status_detail(each, is_rolling)
        # The status does not say whether a pod that outlived a taint is Ready.
        stranded, pods = stranded_pods(each)
        if stranded := without(stranded & nodes, ready):
            at_most += min(pods, stranded.bit_count())
            possible |= stranded
    missing = without(nodes, possible)
    reasons = first_causes(why_no_pod(placements, missing), missing)
    at_most = min(at_most, possible.bit_count())
    return Tally(at_least, at_most, ready, reasons, short, 0, may_be_replacing)


def _not_ready(placement: Placement) -> int:
    """The most nodes that should have a Ready pod and may lack one."""
    status, desired = placement.daemon_set.status, placement.desired.bit_count()
    if status is None:
        return desired
    # The controller may not have counted again since the nodes changed.
    return max(desired, status.desired_number_scheduled, status.number_ready) - status.number_ready


def _may_be_rolling(placement: Placement, grace: Grace) -> bool:
    """A rollout that has taken more than the grace period for each new pod has stalled."""
    daemon_set = placement.daemon_set
    updated = last_update(daemon_set, placement.cluster)
    if not (daemon_set.status and daemon_set.rolls and is_partly_updated(daemon_set)):
        return grace.covers(updated)
    return updated is None or grace.covers(updated, daemon_set.status.updated_number_scheduled)


def _status_detail(placement: Placement, is_rolling: bool) -> Detail:
    daemon_set, status = placement.daemon_set, placement.daemon_set.status
    if status is None:
        return Detail(f"{daemon_set} has no status")
    wanted = counted(status.number_ready + _not_ready(placement), "pod")
    during = ", during a rollout" if is_rolling else ""
    return Detail(f"{daemon_set} has {status.number_ready} of {wanted} Ready{during}")

"""Runs filters on each covered node, with preemption, and groups what they find into causes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from webhook.common import deadline
from webhook.placement.bitsets import NodeSet, positions_in, set_of
from webhook.placement.causes import Cause
from webhook.placement.fleet import Fleet
from webhook.placement.scheduler.incoming_pod import Filter, IncomingPod, Unschedulable


class FilterResults:
    """A pod fits its node, or fits once all of lower priority there are gone, or stays Pending."""

    def __init__(self, incoming: IncomingPod, filters: Sequence[Filter]) -> None:
        self._incoming = incoming
        self._filters = filters
        self._reasons: dict[int, list[Unschedulable]] = {}
        self.blocked: NodeSet = 0
        self.preempting: NodeSet = 0
        self._filter(positions_in(incoming.placement.covered))

    def retry(self) -> None:
        """Filters the blocked nodes again, after pods on other nodes were preempted."""
        self._filter(list(self._reasons))

    def causes(self) -> list[Cause]:
        fleet = self._incoming.fleet
        groups: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
        for position, reasons in self._reasons.items():
            for code, message, detail, holder in reasons:
                groups[code, message, holder][fleet.nodes[position].name] = detail
        return [_cause(*key, details, fleet) for key, details in groups.items()]

    def _filter(self, positions: Iterable[int]) -> None:
        self._reasons = {}
        preempting = []
        for position in positions:
            reasons = self._run_filters(position, preempting=False)
            if reasons and self._incoming.preempts:
                lasting = {
                    reason.message for reason in self._run_filters(position, preempting=True)
                }
                if not lasting:
                    preempting.append(position)
                    continue
                # Report what preemption does not resolve. If only a new reason is left, as when
                # the victim is the pod that affinity asks for, report the original ones.
                reasons = [reason for reason in reasons if reason.message in lasting] or reasons
            if reasons:
                self._reasons[position] = reasons
        self.blocked = set_of(list(self._reasons))
        self.preempting |= set_of(preempting)

    def _run_filters(self, position: int, *, preempting: bool) -> list[Unschedulable]:
        deadline.check()
        return [
            reason for run_filter in self._filters for reason in run_filter(position, preempting)
        ]


def _cause(code: str, message: str, holder: str, details: Mapping[str, str], fleet: Fleet) -> Cause:
    distinct = set(details.values())
    shown = distinct.pop() if len(distinct) == 1 else message
    nodes = fleet.all_named(details)
    return Cause(code, shown, nodes, detail=lambda node: details[node.name], holder=holder)

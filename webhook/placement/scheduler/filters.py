"""Runs filters on each covered node, with preemption, and groups what they find into causes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from webhook.kube.node import Node
from webhook.placement.bitsets import NodeSet, positions_in, set_of
from webhook.placement.causes import Cause
from webhook.placement.scheduler.incoming_pod import Filter, IncomingPod, Obstacle


class Trial:
    """A pod fits its node, or fits once all of lower priority there are gone, or stays Pending."""

    def __init__(self, incoming: IncomingPod, filters: Sequence[Filter]) -> None:
        self._applicant = incoming
        self._filters = filters
        self._obstacles: dict[int, list[Obstacle]] = {}
        self.blocked: NodeSet = 0
        self.preempting: NodeSet = 0
        self._try(positions_in(incoming.placement.covered))

    def retry(self) -> None:
        """Tries the blocked nodes again, after something in their way has gone."""
        self._try(list(self._obstacles))

    def causes(self) -> list[Cause]:
        fleet = self._applicant.fleet
        groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for position, obstacles in self._obstacles.items():
            for code, message, detail in obstacles:
                groups[code, message][fleet.nodes[position].name] = detail
        causes = []
        for (code, message), details in groups.items():
            nodes = fleet.all_named(details)
            distinct = set(details.values())
            shown = distinct.pop() if len(distinct) == 1 else message
            causes.append(Cause(code, shown, nodes, None, partial(_detail, details)))
        return causes

    def _try(self, positions: Iterable[int]) -> None:
        self._obstacles = {}
        preempting = []
        for position in positions:
            obstacles = self._in_the_way(position, preempting=False)
            if obstacles and self._applicant.preempts:
                lasting = {each.message for each in self._in_the_way(position, preempting=True)}
                if not lasting:
                    preempting.append(position)
                    continue
                # What preemption would cure is not the reason, unless the cure is worse:
                # it may remove the very pod that affinity asks for.
                obstacles = [each for each in obstacles if each.message in lasting] or obstacles
            if obstacles:
                self._obstacles[position] = obstacles
        self.blocked = set_of(list(self._obstacles))
        self.preempting |= set_of(preempting)

    def _in_the_way(self, position: int, *, preempting: bool) -> list[Obstacle]:
        return [obstacle for check in self._filters for obstacle in check(position, preempting)]


def _detail(details: Mapping[str, str], node: Node) -> str:
    return details[node.name]

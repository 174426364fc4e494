"""What becomes of the pods that the controller creates."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from webhook.placement.bitsets import NodeSet, without
from webhook.placement.causes import Cause, nodes_of
from webhook.placement.notes import Note


class Contest(NamedTuple):
    """Nodes on which only some of the DaemonSet's pods can run. Scheduling order decides which."""

    code: str
    message: str
    nodes: NodeSet
    # The least and the most that run. They differ where the order decides the count too.
    will_run: int
    at_most: int
    # It may share its nodes with causes and with other contests, as a quota's does.
    overlaps: bool = False

    @property
    def losers(self) -> int:
        return self.nodes.bit_count() - self.at_most

    @property
    def cause(self) -> Cause:
        return Cause(self.code, self.message, self.nodes)


# The code of the caveat that a manifest may be an update, of a version that is unknown.
NO_OLD_VERSION = "no-old-version"


# What each part of a prediction yields.
Predicted = Cause | Contest | Note


def blocked_by(found: Iterable[Predicted]) -> NodeSet:
    return nodes_of(cause for cause in found if isinstance(cause, Cause))


class Forecast(NamedTuple):
    # Over the covered nodes, which include the desired ones. A node may have several causes.
    causes: Sequence[Cause]
    contests: Sequence[Contest]
    caveats: Sequence[Note]


class Blockage:
    """Of some nodes, those that are sure to go without a pod that can run."""

    def __init__(
        self, among: NodeSet, causes: Sequence[Cause], contests: Sequence[Contest]
    ) -> None:
        self.causes = causes
        self.contests = contests
        # The nodes that have a cause. A contest's losers have no names, and are only counted.
        self.blocked: NodeSet = nodes_of(causes) & among
        self.count = self.blocked.bit_count()
        if contests:
            apart = sum(self.sure_losers(contest) for contest in contests if not contest.overlaps)
            # One that overlaps may cost the very nodes that another does.
            self.count += max(apart, *map(self.sure_losers, contests))

    def sure_losers(self, contest: Contest) -> int:
        return max(without(contest.nodes, self.blocked).bit_count() - contest.at_most, 0)

    @property
    def concerned(self) -> NodeSet:
        """With all the nodes of each contest, since any of them may be a loser."""
        return self.blocked | nodes_of(cause for cause, _ in self.lost_contests())

    def lost_contests(self) -> Iterator[tuple[Cause, int]]:
        """The contests that have losers, each as a cause with their number."""
        for contest in filter(self.sure_losers, self.contests):
            nodes = without(contest.nodes, self.blocked)
            message = f"at most {contest.at_most} of {nodes.bit_count()} can run: {contest.message}"
            yield Cause(contest.code, message, nodes), self.sure_losers(contest)

    @property
    def reasons(self) -> list[Cause]:
        return [*self.causes, *(cause for cause, _ in self.lost_contests())]

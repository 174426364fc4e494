"""What becomes of the pods that the controller creates."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.kube.kinds import Kind
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause


class Contest(NamedTuple):
    """Nodes on which only some of the DaemonSet's pods can run. Scheduling order decides which."""

    code: str
    message: str
    nodes: NodeSet
    # The least and the most that run. They differ where the order decides the count too.
    will_run: int
    at_most: int
    # As in a Cause. Such a contest may share its nodes with causes and with other contests.
    opt_in: bool = False


# The code of the caveat that a manifest may be an update, of a version that is unknown.
NO_OLD_VERSION = "no-old-version"


class Caveat(NamedTuple):
    """Something that bears on this template and was not evaluated, or is not modelled."""

    code: str
    message: str
    # The kind of object that was lacking, if that is the reason.
    kind: Kind | None = None
    # Why that kind could not be read. Empty if nobody tried.
    unreadable: str = ""


class Forecast(NamedTuple):
    # Over the covered nodes, which include the desired ones. A node may have several causes.
    causes: Sequence[Cause]
    contests: Sequence[Contest]
    caveats: Sequence[Caveat]

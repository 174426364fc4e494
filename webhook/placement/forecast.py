"""What becomes of the pods that the controller creates."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause
from webhook.placement.notes import Note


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


class Forecast(NamedTuple):
    # Over the covered nodes, which include the desired ones. A node may have several causes.
    causes: Sequence[Cause]
    contests: Sequence[Contest]
    caveats: Sequence[Note]

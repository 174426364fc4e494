"""Why some nodes get no pod, or get one that cannot run."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from webhook.common import deadline
from webhook.kube.labels import Requirement
from webhook.kube.node import Node
from webhook.kube.taints import Taint
from webhook.placement.bitsets import NodeSet


class Cause(NamedTuple):
    code: str
    # True of all these nodes, and names none of them.
    message: str
    nodes: NodeSet
    # The taint or requirement at fault, for hints and fixes.
    subject: Taint | Requirement | None = None
    # The message with one node's own numbers or labels, where they differ between nodes.
    detail: Callable[[Node], str] | None = None
    # For a cause that stands for many: gives the more exact ones for some of its nodes.
    split: Callable[[NodeSet], list["Cause"]] | None = None
    # It rests on a cloud's hidden configuration, so it only warns.
    unconfirmed: bool = False
    # For a host port: the DaemonSet that holds it, as namespace/name.
    holder: str = ""
    # If the message may name a pod or a label value: the same without.
    public_message: str = ""

    def among(self, nodes: NodeSet) -> "Cause":
        return self._replace(nodes=self.nodes & nodes)

    def message_for(self, node: Node) -> str:
        return self.detail(node) if self.detail else self.message


def first_causes(causes: Iterable[Cause], nodes: NodeSet) -> list[Cause]:
    """Splits the nodes by the first cause of each, largest group first."""
    groups = []
    for cause in causes:
        deadline.check()
        if not nodes:
            break
        if group := cause.nodes & nodes:
            groups += cause.split(group) if cause.split else [cause.among(group)]
            nodes ^= group
    return sorted(groups, key=lambda group: -group.nodes.bit_count())


def nodes_of(causes: Iterable[Cause]) -> NodeSet:
    nodes = 0
    for cause in causes:
        deadline.check()
        nodes |= cause.nodes
    return nodes

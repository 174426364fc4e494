from collections.abc import Iterator
from typing import ClassVar

from webhook.checks.sdk import Check, Context, Finding
from webhook.checks.sdk.parameters import NodeSetName
from webhook.checks.shared.node_limits import forbidden_nodes
from webhook.placement.bitsets import NodeSet


class ForbiddenNodes(Check):
    """The pods must keep off a set of nodes.

    A node counts even if the pod could not start there, as on Fargate.

    Example:
        rule: {nodes: virtual}
        nodes:
          web-1: {}
          fargate-1:
            labels: {eks.amazonaws.com/compute-type: fargate}
            taints: ["eks.amazonaws.com/compute-type=fargate:NoSchedule"]
        fires:
          tolerations: [{operator: Exists}]
        passes: {}
    """

    is_boundary: ClassVar[bool] = True

    nodes: NodeSetName

    def findings(self, context: Context) -> Iterator[Finding]:
        query = context.settings.node_sets[self.nodes]
        return forbidden_nodes(context, query, f"in the forbidden set {query}", inside=True)

    def unwanted_nodes(self, context: Context) -> NodeSet:
        return context.nodes.in_set(self.nodes)

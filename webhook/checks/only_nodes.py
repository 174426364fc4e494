from collections.abc import Iterator
from typing import ClassVar

from webhook.checks.sdk import Check, Context, Finding
from webhook.checks.sdk.parameters import NodeSetName
from webhook.checks.shared.node_limits import forbidden_nodes
from webhook.placement.bitsets import NodeSet, without


class OnlyNodes(Check):
    """The pods must stay within a set of nodes.

    It judges the policy's pools too. A node counts even if the pod could not start there.

    Example:
        nodeSets: {gpu: nvidia.com/gpu.present=true}
        rule: {nodes: gpu}
        nodes:
          web-1: {}
          gpu-1: {labels: {nvidia.com/gpu.present: "true"}}
        fires:
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
        passes:
          nodeSelector: {nvidia.com/gpu.present: "true"}
    """

    guards_nodes: ClassVar[bool] = True

    nodes: NodeSetName

    def findings(self, context: Context) -> Iterator[Finding]:
        return forbidden_nodes(context, self.nodes, inside=False)

    def unwanted_nodes(self, context: Context) -> NodeSet:
        return without(context.nodes.placement.judged, context.nodes.in_set(self.nodes))

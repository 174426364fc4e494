from collections.abc import Iterator

from webhook.checks.toolkit.base import Check
from webhook.checks.toolkit.case import Case
from webhook.checks.toolkit.finding import Finding
from webhook.checks.toolkit.parameters import NodeSetName
from webhook.checks.toolkit.trespass import trespass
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

    nodes: NodeSetName

    def findings(self, case: Case) -> Iterator[Finding]:
        return trespass(case, self.nodes, inside=False)

    def unwanted_nodes(self, case: Case) -> NodeSet:
        return without(case.nodes.placement.judged, case.nodes.in_set(self.nodes))

from collections.abc import Iterator

from webhook.checks.toolkit.base import Check
from webhook.checks.toolkit.case import Case
from webhook.checks.toolkit.finding import Finding
from webhook.checks.toolkit.parameters import NodeSetName
from webhook.checks.toolkit.trespass import trespass
from webhook.placement.bitsets import NodeSet


class ForbiddenNodes(Check):
    """The pods must keep off a set of nodes.

    It judges the policy's pools too. A node counts even if the pod could not start there, as on
    Fargate, where it would be Pending for ever.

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

    nodes: NodeSetName

    def findings(self, case: Case) -> Iterator[Finding]:
        return trespass(case, self.nodes, inside=True)

    def unwanted_nodes(self, case: Case) -> NodeSet:
        return case.nodes.in_set(self.nodes)

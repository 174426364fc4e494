"""What the rules found before a change. Only what is worse than that is held against it."""

from dataclasses import dataclass, field, replace

from webhook.checks.details.causes import label_requirements
from webhook.checks.sdk import Context, Finding
from webhook.checks.sdk.context import NodesUnknownError
from webhook.common.memo import lazy
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.cluster import Cluster
from webhook.policy.change import Alteration, alterations
from webhook.policy.policy import Rule


class Before:
    """The cluster before a change, where that differs from the one after it."""

    def __init__(self, cluster: Cluster, after: Cluster) -> None:
        self.cluster = cluster
        self._after = after
        self.alterations: list[Alteration] = list(alterations(cluster, after))
        self.alters_nodes = cluster.fleet is not after.fleet or any(
            alteration.kind is kinds.NODE_POOL for alteration in self.alterations
        )

    @lazy
    def on_new_nodes(self) -> Cluster:
        """With the nodes and pools as they will be, so that sets of both sides can be compared."""
        if not self.alters_nodes:
            return self.cluster
        pools = self._after.of(kinds.NODE_POOL)
        return replace(self.cluster, fleet=self._after.fleet).with_objects(kinds.NODE_POOL, pools)


@dataclass(kw_only=True, eq=False)
class Baseline:
    """The old version of one DaemonSet."""

    # In the cluster as it was.
    context: Context
    # On the nodes and pools as they will be. It is `context` if those do not change.
    on_new_nodes: Context
    _findings: dict[Rule, list[Finding]] = field(default_factory=dict)

    def had(self, rule: Rule, finding: Finding, now: Context) -> bool:
        """Whether a finding in the context `now` is no worse than one that the rule had before."""
        return any(
            finding.unchecked == earlier.unchecked
            and finding.adds_nothing_to(earlier)
            and not self._reaches_further(finding, earlier, now)
            for earlier in self.findings(rule)
        )

    def _reaches_further(self, finding: Finding, earlier: Finding, now: Context) -> bool:
        if not (finding.reach and earlier.reach):
            return False
        then = self.context
        old_nodes = 0 if then.why_no_nodes else self.moved(earlier.reach(then.nodes))
        if not now.why_no_nodes and without(finding.reach(now.nodes), old_nodes):
            return True
        old_pools = self._moved_pools(earlier.reach(then.pools)) if then.pools else 0
        return bool(now.pools and without(finding.reach(now.pools), old_pools))

    def findings(self, rule: Rule) -> list[Finding]:
        """With their sets among the nodes and pools as they will be."""
        if rule not in self._findings:
            try:
                in_scope = rule.check.covers_namespace(
                    self.context.daemon_set, self.context.cluster
                )
                found = list(rule.check.findings(self.context)) if in_scope else []
            except NodesUnknownError:
                found = []
            self._findings[rule] = [self._carried_over(finding) for finding in found]
        return self._findings[rule]

    def _carried_over(self, finding: Finding) -> Finding:
        if self.context is self.on_new_nodes:
            return finding
        return replace(
            finding, nodes=self.moved(finding.nodes), pools=self._moved_pools(finding.pools)
        )

    def moved(self, nodes: NodeSet) -> NodeSet:
        """A set of the old fleet in the new one, where an added node has shifted the later ones."""
        old, new = self.context.cluster.fleet, self.on_new_nodes.cluster.fleet
        if not (old and new) or old.positions is new.positions:
            return nodes
        return new.all_named(old.names(nodes))

    def _moved_pools(self, nodes: NodeSet) -> NodeSet:
        """A whole pool stays whole. A part becomes what the template cannot tell from it."""
        if self.context is self.on_new_nodes:
            return nodes
        old_pools, new_pools = self.context.pools, self.on_new_nodes.pools
        if not (nodes and old_pools and new_pools):
            return 0
        old, new, moved = old_pools.fleet, new_pools.fleet, 0
        asked = [requirement for _, requirement in label_requirements(self.context.daemon_set.pod)]

        def answers(node: Node) -> tuple[bool, ...]:
            return tuple(requirement.matches(node.labels) for requirement in asked)

        for name in old.pools_of(nodes):
            members = new.of_pool.get(name, 0)
            if without(old.of_pool[name], nodes):
                seen = set(map(answers, old.members(nodes & old.of_pool[name])))
                alike = (node.name for node in new.members(members) if answers(node) in seen)
                members = new.all_named(alike)
            moved |= members
        return moved

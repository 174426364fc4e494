"""What a DaemonSet's rules found before the pools changed, to tell what that change makes worse."""

from dataclasses import dataclass, field, replace

from webhook.checks.sdk import Context, Finding
from webhook.checks.shared.details import label_requirements
from webhook.kube import kinds
from webhook.kube.node import Node
from webhook.placement.bitsets import NodeSet, without
from webhook.policy.policy import Rule


@dataclass(eq=False)
class OldPools:
    """The old version of a DaemonSet, on the old pools and on the new ones."""

    today: Context
    then: Context
    _findings: dict[Rule, list[Finding]] = field(default_factory=dict)

    def had(self, rule: Rule, finding: Finding) -> bool:
        if rule not in self._findings:
            self._findings[rule] = [
                replace(each, pools=carried_over(each.pools, self.today, self.then))
                for each in rule.check.findings(self.today)
            ]
        return any(map(finding.adds_nothing_to, self._findings[rule]))

    def change_to(self, name: str) -> str | None:
        """`adds` or `alters`, if that pool is not as it was."""
        old, new = (it.cluster.of(kinds.NODE_POOL).get(name) for it in (self.today, self.then))
        if old == new or name in self.then.settings.pools.pools:
            return None
        return "alters" if old else "adds"


def carried_over(nodes: NodeSet, today: Context, then: Context) -> NodeSet:
    """A set of today's possible nodes, among those that stand for the pools then.

    Where it is a part of a pool, it becomes the part that the template cannot tell from it.
    """
    if not (nodes and today.pools and then.pools):
        return 0
    old, new, moved = today.pools.fleet, then.pools.fleet, 0
    asked = [each for _, each in label_requirements(then.daemon_set.pod)]

    def answers(node: Node) -> tuple[bool, ...]:
        return tuple(each.matches(node.labels) for each in asked)

    for name in old.pools_of(nodes):
        members = new.of_pool.get(name, 0)
        if without(old.of_pool[name], nodes):
            seen = set(map(answers, old.members(nodes & old.of_pool[name])))
            members = new.all_named(it.name for it in new.members(members) if answers(it) in seen)
        moved |= members
    return moved

from collections.abc import Iterator
from functools import partial

from webhook.checks.toolkit.base import Check
from webhook.checks.toolkit.case import Case, Reach
from webhook.checks.toolkit.details import MOST_CAUSES, by_cause
from webhook.checks.toolkit.finding import Detail, Finding
from webhook.checks.toolkit.parameters import NodeSetName
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.text import counted
from webhook.placement.bitsets import NodeSet, without

Variants = list[tuple[DaemonSet, Reach]]


class OnePerNode(Check):
    """The DaemonSets in `for` must together cover each node once.

    It is for the variants of one agent: sized, or one for each OS. Virtual nodes are left out. On
    admission it warns at most, since moving a pool from one variant to another takes two applies.
    `check` counts the DaemonSets among its manifests along with the cluster's.

    Example:
        rule: {}
        nodes:
          small-1: {labels: {size: small}}
          large-1: {labels: {size: large}}
        others:
          agent-large:
            nodeSelector: {size: large}
        fires: {}
        passes:
          nodeSelector: {size: small}
    """

    nodes: NodeSetName = "all"

    def findings(self, case: Case) -> Iterator[Finding]:
        members = case.nodes.in_set(self.nodes) & case.nodes.real
        variants = case.cluster.memo.get(
            (self.name, case.vocabulary.conventions), partial(self._variants, case)
        )
        others = [pair for pair in variants if pair[0].key != case.daemon_set.key]
        running, covered = case.nodes.running, 0
        for _, reach in others:
            running |= reach.running
            covered |= reach.covered
        if shared := members & covered & case.nodes.covered:
            yield Finding(
                "overlap",
                f"{case.daemon_set} shares {counted(shared.bit_count(), 'node')} "
                "with another of its variants",
                nodes=shared,
                details=partial(_overlaps, others, shared),
                advisory=case.on_admission,
            )
        if bare := without(members, running):
            yield _gap(case, bare, len(others))

    def _variants(self, case: Case) -> Variants:
        return [
            (daemon_set, Case(daemon_set, case.cluster, case.vocabulary).nodes)
            for _, daemon_set in sorted(case.cluster.daemon_sets.items())
            if self.applies_to(daemon_set) and not daemon_set.deletion_timestamp
        ]


def _overlaps(others: Variants, shared: NodeSet) -> list[Detail]:
    common = [(daemon_set, reach.covered & shared) for daemon_set, reach in others]
    details = [Detail(f"{nodes.bit_count()} shared with {name}", nodes) for name, nodes in common]
    return [detail for detail in details if detail.nodes][:MOST_CAUSES]


def _gap(case: Case, bare: NodeSet, others: int) -> Finding:
    who = f"and its {counted(others, 'other variant')} leave" if others else "alone leaves"
    headline = f"{case.daemon_set} {who} {counted(bare.bit_count(), 'node')} uncovered"
    unknown = kinds.DAEMON_SET not in case.cluster.listed
    if unknown:
        reason = case.cluster.unreadable.get(kinds.DAEMON_SET, "they are not in the snapshot")
        headline += f", unless the cluster has more: its DaemonSets were not read ({reason})"
    return Finding(
        "gap",
        headline,
        nodes=bare,
        details=partial(by_cause, case.nodes, bare, "missed by this one"),
        advisory=case.on_admission,
        unchecked=unknown,
    )

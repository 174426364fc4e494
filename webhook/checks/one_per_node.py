from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

from webhook.checks.details.causes import MOST_CAUSES, by_cause
from webhook.checks.sdk import Check, Context, Detail, Finding, no_fix
from webhook.checks.sdk.context import Footprint
from webhook.checks.sdk.parameters import NodeSetName
from webhook.common.text import counted
from webhook.kube import kinds
from webhook.placement.bitsets import NodeSet, union, without

_YOUR_CHOICE = no_fix("which variant takes these nodes is your choice")


class OnePerNode(Check):
    """The DaemonSets in `for` must together cover each node once.

    It is for variants, as by size. Virtual nodes do not count. On admission it warns at most, since
    moving a pool takes two applies.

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

    def fully_expected_nodes(self) -> str | None:
        return self.nodes

    def findings(self, context: Context) -> Iterator[Finding]:
        context.require_nodes()
        members = context.nodes.in_set(self.nodes) & context.nodes.real
        variants = context.cluster.memo.get(
            (self.name, context.settings.conventions), partial(self._variants, context)
        )
        others = {key: found for key, found in variants.items() if key != context.daemon_set.key}
        covered = union(other.covered for other in others.values())
        runnable = context.nodes.runnable | union(other.runnable for other in others.values())
        if shared := members & covered & context.nodes.covered:
            yield Finding(
                "overlap",
                f"{context.daemon_set} shares {counted(shared.bit_count(), 'node')} "
                "with another of its variants",
                nodes=shared,
                details=partial(_overlaps, others, shared),
                remedies=_YOUR_CHOICE,
                advisory=context.on_admission,
            )
        if bare := without(members, runnable):
            yield _gap(context, bare, len(others))

    def _variants(self, context: Context) -> dict[kinds.Key, Footprint]:
        return {
            daemon_set.key: context.footprint_of(daemon_set)
            for daemon_set in context.cluster.active_daemon_sets()
            if self.applies_to(daemon_set, context.cluster)
        }


def _overlaps(others: Mapping[kinds.Key, Footprint], shared: NodeSet) -> Iterator[Detail]:
    for key in islice((key for key in others if others[key].covered & shared), MOST_CAUSES):
        yield Detail.counting(others[key].covered & shared, f"shared with {'/'.join(key)}")


def _gap(context: Context, bare: NodeSet, others: int) -> Finding:
    who = f"and its {counted(others, 'other variant')} leave" if others else "alone leaves"
    headline = f"{context.daemon_set} {who} {counted(bare.bit_count(), 'node')} uncovered"
    if missing := context.cluster.why_missing(kinds.DAEMON_SET):
        reason = missing.error or "they are not in the snapshot"
        headline += f", unless the cluster has more: its DaemonSets were not read ({reason})"
    return Finding(
        "gap",
        headline,
        nodes=bare,
        expected=0 if missing else bare,
        details=partial(by_cause, context.nodes, bare, "missed by this one"),
        remedies=_YOUR_CHOICE,
        advisory=context.on_admission,
        unchecked=bool(missing),
    )

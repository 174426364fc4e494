"""An audit's summary, evidence, required sets and overhead, in the same words for every format."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from webhook.common.text import between, counted, counted_in_set, printable, shortened, some_of
from webhook.common.times import time_text
from webhook.kube.quantity import format_quantity
from webhook.kube.requests import CPU, MEMORY, PODS
from webhook.placement.fleet import Fleet
from webhook.report.findings import safe_line
from webhook.report.node_names import with_nodes
from webhook.results.audit import Audit, Evidence, PoolOverhead, ResourceShare
from webhook.results.required import Readiness, RequiredSet

OVERHEAD_TITLE = "What the DaemonSets ask of each pool's smallest node"
OVERHEAD_HEADINGS = ("pool", "node", "CPU", "memory", "pods")
# The fullest come first, and `-o json` has them all.
MOST_POOLS = 20

_LONGEST_NAME = 48
_MEBIBYTE = 1000 * 2**20


def summary(audit: Audit) -> str:
    results = [audited.result for audited in audit.daemon_sets if not audited.absent]
    verdicts = Counter[str](
        "audit" if result.verdict == "admit" and result.with_action("audit") else result.verdict
        for result in results
    )
    words = {
        "deny": "denied",
        "warn": "with warnings",
        "audit": "caught by an audit rule",
        "admit": "within the policy",
    }
    parts = [f"{verdicts[key]} {text}" for key, text in words.items() if key in verdicts]
    where = f" on {counted(len(audit.fleet), 'node')}" if audit.fleet else ""
    text = f"{counted(len(results), 'DaemonSet')}{where}{': ' if parts else ''}{', '.join(parts)}"
    lacking = Counter(
        "not checked" if audited.result.unchecked else "absent"
        for audited in audit.daemon_sets
        if audited.absent
    )
    return "; ".join([text, *(f"{count} required and {word}" for word, count in lacking.items())])


def evidence_fields(evidence: Evidence) -> dict[str, Any]:
    return {
        "cluster": {
            "name": evidence.cluster_name,
            "id": evidence.cluster_id,
            "takenAt": evidence.taken_at and time_text(evidence.taken_at),
        },
        "policy": {"digest": evidence.policy_digest},
        "daemonguard": {"version": evidence.version},
        "scope": {"namespace": evidence.only_namespace, "rules": evidence.only_rules or None},
    }


def evidence_line(evidence: Evidence) -> str:
    cluster = evidence.cluster_name or "unnamed"
    parts = [
        f"cluster {cluster} (id {evidence.cluster_id or 'unknown'})",
        f"data taken {time_text(evidence.taken_at)}" if evidence.taken_at else "date unknown",
        f"policy {evidence.policy_digest[:19]}",
        scope_text(evidence),
        f"daemonguard {evidence.version}",
    ]
    return printable(", ".join(filter(None, parts)))


def taken_text(evidence: Evidence) -> str:
    return time_text(evidence.taken_at) if evidence.taken_at else "date unknown"


def scope_text(evidence: Evidence) -> str:
    """Empty for a whole audit."""
    rules = evidence.only_rules and f"only the rules {', '.join(evidence.only_rules)}"
    namespace = evidence.only_namespace and f"only the namespace {evidence.only_namespace}"
    return "; ".join(str(limit) for limit in (rules, namespace) if limit)


def ready_text(readiness: Readiness) -> str:
    """As in `16 to 17, by the status`."""
    if readiness.source is None:
        return "0" if readiness.outcome == "unmet" else "unknown"
    return f"{between(readiness.at_least, readiness.at_most)}, by the {readiness.source}"


def running_text(required: RequiredSet) -> str:
    """For a rule about running pods: where its DaemonSets are known to run."""
    readiness, nodes = required.readiness, _counted_nodes(required)
    if readiness is None or readiness.source is None:
        is_absent = readiness and readiness.outcome == "unmet"
        sought = some_of(["/".join(key) for key in required.absent])
        lack = f"there is no {sought} to run" if is_absent else "nothing tells what runs"
        return safe_line(f"{lack} on the {nodes}")
    names = ["/".join(key) for key in required.daemon_sets]
    return safe_line(
        f"{some_of(names)} {'run' if names[1:] else 'runs'} on "
        f"{between(readiness.at_least, readiness.at_most)} of {nodes}, by the {readiness.source}"
    )


def size_text(required: RequiredSet, fleet: Fleet) -> str:
    return safe_line(f"counts {_counted_nodes(required)}, of {len(fleet)} in the cluster")


def left_out_lines(required: RequiredSet, fleet: Fleet) -> list[str]:
    return [
        with_nodes(
            safe_line(f"{cause.nodes.bit_count()} left out: {cause.message}"), fleet, cause.nodes
        )
        for cause in required.left_out
    ]


def _counted_nodes(required: RequiredSet) -> str:
    return counted_in_set(required.counted.bit_count(), required.name)


def overhead_rows(overheads: Sequence[PoolOverhead]) -> list[list[str]]:
    rows = []
    for pool, node, shares in overheads[:MOST_POOLS]:
        name = pool or ("other nodes" if overheads[1:] else "all nodes")
        cells = {share.resource: _share_text(share) for share in shares}
        names = [shortened(printable(text), _LONGEST_NAME) for text in (name, node)]
        rows.append(names + [cells.get(resource, "-") for resource in (CPU, MEMORY, PODS)])
    return rows


def _share_text(share: ResourceShare) -> str:
    amounts = share.requested, share.allocatable
    if share.resource == MEMORY:
        # A kubelet reports kibibytes, which are hard to hold against requests.
        requested, allocatable = (f"{round(amount / _MEBIBYTE)}Mi" for amount in amounts)
    else:
        requested, allocatable = map(format_quantity, amounts)
    return f"{int(share.percent)}% ({requested} of {allocatable})"

"""What a report is of, and how large its required sets are, in the same words for every format."""

from typing import Any

from webhook.common.text import between, printable
from webhook.common.times import time_text
from webhook.results.audit import Evidence
from webhook.results.required import Readiness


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

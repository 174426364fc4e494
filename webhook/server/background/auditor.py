"""The server's own audit. It runs on a thread of its own whenever what it judges has changed."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from threading import Event

from webhook.analysis.audit.whole_cluster import audit
from webhook.cluster.live import ClusterSource
from webhook.kube.kinds import DAEMON_SET
from webhook.placement.cluster import Cluster
from webhook.results.audit import Audit
from webhook.results.needs import Needs
from webhook.server.background.reloading import PolicyFiles

# A pool's nodes arrive one by one, so a change must hold still; but churn must not starve us.
QUIET_SECONDS = 1.0
LONGEST_DELAY_SECONDS = 3.0
# Exemptions expire without any change.
LONGEST_REST_SECONDS = 60.0
# More would fill the memory that reviews need, and lengthen the collector's pauses to seconds.
MOST_FINDINGS = 20_000
# What the Events and the metrics show.
NEEDS = Needs(
    ("deny", "warn"),
    causes_of_each_finding=True,
    not_evaluated=False,
    observations=False,
    pools=False,
    overhead=False,
)


class Auditor:
    def __init__(self, policy: PolicyFiles, source: ClusterSource) -> None:
        self._policy = policy
        self._source = source
        self._result: Audit | None = None
        self._changed = Event()
        self._changed.set()
        policy.subscribe(self._changed.set)
        source.subscribe(self._changed.set)

    @property
    def latest(self) -> Audit | None:
        """None while there is nothing to vouch for: old results must not pass for current ones."""
        return self._result if _is_known(self._source.cluster) else None

    def step(self) -> None:
        """Waits for a change, and audits."""
        self._changed.wait(self._rest_seconds())
        deadline = time.monotonic() + LONGEST_DELAY_SECONDS
        while self._changed.is_set() and time.monotonic() < deadline:
            self._changed.clear()
            time.sleep(QUIET_SECONDS)
        result = None
        try:
            if _is_known(cluster := self._source.cluster):
                now = datetime.now(UTC)
                policy = self._policy.policy
                result = audit(policy, cluster, now, NEEDS, most_findings=MOST_FINDINGS)
                evidence = result.evidence._replace(cluster_name=policy.cluster_name, taken_at=now)
                result = replace(result, evidence=evidence)
        finally:
            self._result = result if result and _is_whole(result) else None

    def _rest_seconds(self) -> float:
        """A grace period ends without any change, too."""
        sets, now = self._result.required_sets if self._result else (), datetime.now(UTC)
        ends = filter(
            None, (required.readiness and required.readiness.grace_ends for required in sets)
        )
        seconds = [max((end - now).total_seconds(), LONGEST_DELAY_SECONDS) for end in ends]
        return min([LONGEST_REST_SECONDS, *seconds])


def _is_known(cluster: Cluster) -> bool:
    return cluster.fleet is not None and cluster.knows(DAEMON_SET)


def _is_whole(result: Audit) -> bool:
    return all(audited.coverage or audited.absent for audited in result.daemon_sets)

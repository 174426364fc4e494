"""The base of a check that is about what runs, and so judges a whole cluster and no change."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from webhook.checks.sdk.check import Check
from webhook.checks.sdk.context import ClusterSettings, Context
from webhook.checks.sdk.finding import Finding
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.results.required import Readiness

# The code of a finding that is unchecked because the input does not say which pods are Ready.
NO_READINESS = "no-readiness"


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """Of one DaemonSet or agent or, with no `daemon_sets`, of the patterns that match none."""

    agent: str = ""
    daemon_sets: Sequence[Key] = ()
    # By DaemonSet, or by pattern.
    findings: Mapping[Key, Finding]
    readiness: Readiness
    counted: NodeSet
    left_out: Sequence[Cause]


class AuditCheck(Check):
    audit_only: ClassVar[bool] = True

    def findings(self, context: Context) -> Iterator[Finding]:
        return iter(())

    @abstractmethod
    def assess(
        self,
        daemon_sets: Sequence[DaemonSet],
        cluster: Cluster,
        settings: ClusterSettings,
        now: datetime,
    ) -> Iterator[Assessment]:
        """Pure. It is given all the DaemonSets that the rule applies to, even if there are none."""

"""The base of every check. A rule in a policy is a check with its fields filled in."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from webhook.checks.sdk.context import Context
from webhook.checks.sdk.finding import Finding
from webhook.checks.sdk.parameters import (
    ClusterPatterns,
    NonEmpty,
    PolicyModel,
    RuleName,
    Scope,
    WrittenDay,
    WrittenSelector,
)
from webhook.checks.sdk.settings import ClusterSettings
from webhook.common.globs import Globs
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.kube.labels import Requirement, matches
from webhook.kube.taints import TaintPattern
from webhook.kube.tolerations import Toleration
from webhook.placement.bitsets import NodeSet
from webhook.placement.causes import Cause
from webhook.placement.cluster import Cluster
from webhook.placement.conventions import Gate
from webhook.placement.notes import Note
from webhook.results.required import Readiness

Action = Literal["deny", "warn", "audit"]

_EVERYTHING = ("*",)
# The code of a finding that is unchecked because the input does not say which pods are Ready.
NO_READINESS = "no-readiness"


class Check(PolicyModel):
    """A subclass's docstring is its manual, and ends with an example that runs as a test."""

    default_action: ClassVar[Action] = "deny"
    # It finds something only in a change, so never in an audit.
    needs_old_version: ClassVar[bool] = False
    # It keeps pods off certain nodes or taints. Neither a create nor a rollback is excused.
    is_boundary: ClassVar[bool] = False
    # See AuditCheck.
    audit_only: ClassVar[bool] = False

    name: RuleName = Field(description="Unique in the policy.")
    check: str = Field(description="The check that it applies.")
    for_: Scope = Field(
        _EVERYTHING,
        alias="for",
        description="DaemonSets, as namespace/name. `*` is a wildcard.",
    )
    except_: Scope = Field((), alias="except", description="The DaemonSets it leaves alone.")
    namespaces: WrittenSelector | None = Field(
        None, description="Only in namespaces with these labels, in `kubectl -l` syntax."
    )
    selector: WrittenSelector | None = Field(
        None,
        description="Only DaemonSets whose old or new version has these labels.",
    )
    clusters: ClusterPatterns = Field(
        (), description="Only in clusters of these names, or with none."
    )
    action: Action | None = Field(
        None, description="deny, warn, or audit: recorded, but not shown on apply."
    )
    deny_from: WrittenDay | None = Field(None, description="It only warns until this day, in UTC.")
    existing: Literal["warn", "deny"] = Field(
        "warn", description="What an update gets for an old violation."
    )
    rollbacks: Literal["warn", "deny"] | None = Field(
        None, description="What a rollback gets. Default: deny for a boundary, else as `existing`."
    )
    message: Annotated[str, NonEmpty] = Field("", description="Your team's own advice.")

    @model_validator(mode="after")
    def _can_deny(self) -> Self:
        if self.deny_from and (self.action or self.default_action) != "deny":
            raise ValueError("denyFrom needs `action: deny`; the rule warns until that day")
        return self

    @abstractmethod
    def findings(self, context: Context) -> Iterator[Finding]:
        """Pure. Reading `context.nodes` when they are unknown makes the rule unchecked."""

    def caveats(self, context: Context) -> Iterable[Note]:
        """What this check could not take into account."""
        return ()

    def expected_nodes(self) -> str | None:
        """The node set that this rule wants covered, if any."""
        return None

    def fully_expected_nodes(self) -> str | None:
        """The node set of which this rule wants every node covered, if any."""
        return None

    def required_taints(self) -> Sequence[TaintPattern]:
        """The taints that this rule wants tolerated, whether or not a node has them."""
        return ()

    def forbids(self, toleration: Toleration) -> bool:
        """Whether no fix may add this toleration."""
        return False

    def keeps_pods_off(self, finding: Finding) -> bool:
        """Whether the finding is about nodes or taints to avoid. Few waivers apply to those."""
        return self.is_boundary

    def gates(self) -> Sequence[Gate]:
        """The taints that wait for the rule's DaemonSets, and so are temporary for all others."""
        return ()

    def unwanted_nodes(self, context: Context) -> NodeSet:
        """The nodes that this rule wants left alone."""
        return 0

    def named_nodes(self) -> tuple[str | None, str | None]:
        """The node set and the node label that the rule names, for an audit to verify."""
        return getattr(self, "nodes", None), None

    def label_requirements(self, context: Context) -> Iterable[Requirement]:
        """What the rule asks of a node's labels. These tell a pool's possible nodes apart."""
        name, _ = self.named_nodes()
        return context.settings.node_sets[name].requirements if name else ()

    @property
    def reads_namespace(self) -> bool:
        return self.namespaces is not None

    def applies_to(
        self, daemon_set: DaemonSet, cluster: Cluster, old: DaemonSet | None = None
    ) -> bool:
        if not (self.names(daemon_set) and self.covers_namespace(daemon_set, cluster)):
            return False
        if not self.selector:
            return True
        # The old labels count too, or one update could remove the label and break the rule.
        labels = (version.labels for version in (daemon_set, old) if version)
        return any(matches(self.selector, own) for own in labels)

    def covers_namespace(self, daemon_set: DaemonSet, cluster: Cluster) -> bool:
        """A Namespace that is unknown is covered."""
        if not self.namespaces:
            return True
        namespace = cluster.namespaces.get(daemon_set.namespace)
        return namespace is None or matches(self.namespaces, namespace.labels)

    def names(self, daemon_set: DaemonSet) -> bool:
        """Whether `for` and `except` take it in."""
        if self.for_ is _EVERYTHING and not self.except_:
            return True
        included, excluded = self._scope
        name = str(daemon_set)
        return name in included and name not in excluded

    @cached_property
    def _scope(self) -> tuple[Globs, Globs]:
        return Globs(self.for_), Globs(self.except_)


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
    """The base of a check that is about what runs, and so judges a whole cluster and no change."""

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

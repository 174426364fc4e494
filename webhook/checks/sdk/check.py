"""The base of every check. A rule in a policy is a check with its fields filled in."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from webhook.checks.sdk.context import Context
from webhook.checks.sdk.finding import Finding
from webhook.checks.sdk.parameters import NonEmpty, PolicyModel, RuleName, ScopePattern
from webhook.common.globs import Globs
from webhook.kube.daemonset import DaemonSet
from webhook.kube.taints import Taint
from webhook.placement.bitsets import NodeSet
from webhook.placement.forecast import Caveat

Action = Literal["deny", "warn", "audit"]

_EVERYTHING = ("*",)


class Check(PolicyModel):
    """A subclass's docstring is its manual, and ends with an example that runs as a test."""

    default_action: ClassVar[Action] = "deny"
    # It finds something only in a change, so never in an audit.
    needs_old_version: ClassVar[bool] = False
    guards_nodes: ClassVar[bool] = False

    name: RuleName = Field(description="Unique in the policy. Shown in messages and metrics.")
    check: str = Field(description="The check that this rule applies.")
    for_: Annotated[tuple[ScopePattern, ...], NonEmpty] = Field(
        _EVERYTHING,
        alias="for",
        description="The DaemonSets it applies to, as namespace/name. `*` is the only wildcard.",
    )
    except_: Annotated[tuple[ScopePattern, ...], NonEmpty] = Field(
        (), alias="except", description="The DaemonSets it leaves alone."
    )
    action: Action | None = Field(
        None, description="deny, warn, or audit: recorded, but not shown on apply."
    )
    existing: Literal["warn", "deny"] = Field(
        "warn", description="What an update gets for violations that the old version had too."
    )
    rollbacks: Literal["warn", "deny"] | None = Field(
        None, description="What a rollback to an earlier revision gets. Default: as `existing`."
    )
    message: Annotated[str, NonEmpty] = Field("", description="Your team's own advice.")

    @abstractmethod
    def findings(self, context: Context) -> Iterator[Finding]:
        """Pure. Reading `context.nodes` when they are unknown makes the rule unchecked."""

    def caveats(self, context: Context) -> Iterable[Caveat]:
        """What this check could not take into account."""
        return ()

    def expected_nodes(self) -> str | None:
        """The node set that this rule wants covered, if any."""
        return None

    def fully_expected_nodes(self) -> str | None:
        """The node set of which this rule wants every node covered, if any."""
        return None

    def decides_expected_nodes(self) -> bool:
        """If no rule does, an audit expects a pod on each node that the template selects."""
        return self.expected_nodes() is not None

    def expected_tolerations(self) -> Sequence[Taint]:
        """The taints that this rule wants tolerated."""
        return ()

    def keeps_pods_off(self, finding: Finding) -> bool:
        """Whether this guards nodes or taints. Then an old revision must not revive a violation."""
        return self.guards_nodes

    def unwanted_nodes(self, context: Context) -> NodeSet:
        """The nodes that this rule wants left alone."""
        return 0

    def applies_to(self, daemon_set: DaemonSet) -> bool:
        if self.for_ is _EVERYTHING and not self.except_:
            return True
        included, excluded = self._scope
        name = str(daemon_set)
        return name in included and name not in excluded

    @cached_property
    def _scope(self) -> tuple[Globs, Globs]:
        return Globs(self.for_), Globs(self.except_)

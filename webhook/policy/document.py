"""A policy file as its author writes it. The rules' own fields belong to their checks."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from webhook.checks.sdk.parameters import (
    ClusterPatterns,
    LabelKey,
    LabelValue,
    NonEmpty,
    ObjectName,
    PolicyModel,
    RuleName,
    Scope,
    WrittenDayOrTime,
    WrittenSelector,
    WrittenTaint,
)
from webhook.common.globs import Globs
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import is_label_key, parse_selector
from webhook.placement.conventions import NamespaceSelectors, PodSecurityLevel

FORMAT_VERSION = 1

_ONLY_IN_CLUSTERS = "Only in clusters of these names, never an unnamed one."


def _taint_key_pattern(text: str) -> str:
    if not is_label_key(text.replace("*", "x")):
        raise ValueError(f"{text!r} is not a taint's key; give it with no value or effect")
    return text


def _readable_selector(text: str) -> str:
    parse_selector(text)
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


_Text = Annotated[str, AfterValidator(_not_blank)]
_Selectors = Annotated[
    tuple[WrittenSelector, ...],
    NonEmpty,
    BeforeValidator(lambda written: written if isinstance(written, list) else [written]),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1}),
]


class Pool(PolicyModel):
    """What a node of this pool looks like."""

    labels: Annotated[dict[LabelKey, LabelValue], NonEmpty] = Field(default_factory=dict)
    taints: Annotated[tuple[WrittenTaint, ...], NonEmpty] = ()


class ExemptionDocument(PolicyModel):
    """Waives rules for some DaemonSets. Every field that is given must match."""

    for_: Scope = Field(alias="for", description="The DaemonSets, as in a rule.")
    reason: _Text = Field(description="Why it is needed.")
    rules: Annotated[tuple[str, ...], NonEmpty] = Field((), description="Default: every rule.")
    namespaces: WrittenSelector | None = Field(None, description="As in a rule.")
    clusters: ClusterPatterns = Field((), description=_ONLY_IN_CLUSTERS)
    action: Literal["none", "warn"] = Field("none", description="What a waived finding gets.")
    annotation: LabelKey | None = Field(
        None, description="Only if the change sets or alters this annotation."
    )
    users: Annotated[tuple[_Text, ...], NonEmpty] = Field(
        (), description="Only for these requesters. `*` is a wildcard."
    )
    groups: Annotated[tuple[_Text, ...], NonEmpty] = Field(
        (), description="Only for their members. `*` is a wildcard."
    )
    nodes: RuleName | None = Field(
        None, description="Only the nodes and pools of this set are waived."
    )
    expires: WrittenDayOrTime | None = Field(
        None, description="When it ends, as 2027-03-31T18:00:00Z, or its last day in UTC."
    )


class WrittenToleration(PolicyModel):
    """As in a pod spec."""

    key: LabelKey | Literal[""] = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: LabelValue = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = Field(None, strict=True)

    @model_validator(mode="after")
    def _is_legal(self) -> Self:
        if self.value if self.operator == "Exists" else not self.key:
            raise ValueError("a toleration needs a key, or `operator: Exists` and no value")
        return self


class MutationDocument(PolicyModel):
    """What a mutating webhook of the cluster adds to the templates of some DaemonSets."""

    for_: Scope = Field(("*",), alias="for", description="The DaemonSets, as in a rule.")
    except_: Scope = Field((), alias="except", description="The DaemonSets that it leaves alone.")
    clusters: ClusterPatterns = Field((), description=_ONLY_IN_CLUSTERS)
    tolerations: Annotated[tuple[WrittenToleration, ...], NonEmpty] = Field(
        (), description="Each is appended, unless the template has it."
    )
    node_selector: Annotated[dict[LabelKey, LabelValue], NonEmpty] = Field(
        default_factory=dict, description="Set over the template's values."
    )
    priority_class_name: ObjectName = Field("", description="Set over any in the template.")

    @model_validator(mode="after")
    def _adds_something(self) -> Self:
        if not (self.tolerations or self.node_selector or self.priority_class_name):
            raise ValueError("a mutation needs tolerations, nodeSelector or priorityClassName")
        return self

    def names(self, daemon_set: DaemonSet) -> bool:
        included, excluded = self._scope
        return str(daemon_set) in included and str(daemon_set) not in excluded

    @cached_property
    def _scope(self) -> tuple[Globs, Globs]:
        return Globs(self.for_), Globs(self.except_)


def _policy_version(text: str) -> str:
    if not re.fullmatch(r"latest|v1\.(0|[1-9][0-9]?)", text):
        raise ValueError(f"{text!r} is not a version; write `latest`, or one like v1.30")
    return text


class PodSecurityDocument(PolicyModel):
    """The defaults and exemptions in the API server's PodSecurityConfiguration."""

    enforce: PodSecurityLevel = Field(
        "privileged", description="The level of a namespace that has no `enforce` label."
    )
    enforce_version: Annotated[str, AfterValidator(_policy_version)] = Field(
        "latest", description="The same for `enforce-version`: `latest`, or one like v1.30."
    )
    exempt_namespaces: tuple[ObjectName, ...] = Field(
        (), description="Nothing is enforced in these, whatever their labels say. No wildcards."
    )
    exempt_runtime_classes: tuple[ObjectName, ...] = Field(
        (), description="Nothing is enforced on pods of these RuntimeClasses."
    )


class PolicyDocument(PolicyModel):
    """A daemonguard policy, or one file of it."""

    version: Literal[1] = Field(1, description="The version of this format.")
    node_sets: Annotated[dict[RuleName, _Selectors], NonEmpty] = Field(
        default_factory=dict,
        description="Named sets of nodes, in `kubectl -l` syntax. A list means any of them.",
    )
    pools: Annotated[dict[RuleName, Pool], NonEmpty] = Field(
        default_factory=dict, description="Node pools to judge even while they are scaled to zero."
    )
    discover_pools: bool = Field(
        True,
        strict=True,
        description="Also judge the pools of the cluster or snapshot.",
    )
    agents: Annotated[dict[RuleName, Scope], NonEmpty] = Field(
        default_factory=dict,
        description="Groups of DaemonSets that stand in for each other.",
    )
    temporary_taints: Annotated[
        tuple[Annotated[str, AfterValidator(_taint_key_pattern)], ...], NonEmpty
    ] = Field((), description="More taints that come and go, as keys or globs.")
    when_unchecked: Literal["warn", "deny"] = Field(
        "warn", description="What a rule does if it cannot be judged."
    )
    namespace_selectors: NamespaceSelectors = Field(
        "auto",
        description="What applies a namespace's node selector.",
    )
    default_node_selector: Annotated[str, AfterValidator(_readable_selector)] = Field(
        "", description="For namespaces with no selector of their own."
    )
    message: Annotated[_Text, Field(max_length=500)] = Field(
        "", description="Shown with every denial or warning."
    )
    pod_security: PodSecurityDocument = Field(
        default_factory=PodSecurityDocument,
        description="The cluster's Pod Security defaults.",
    )
    rules: Annotated[tuple[dict[str, Any], ...], NonEmpty] = ()
    exemptions: Annotated[tuple[ExemptionDocument, ...], NonEmpty] = ()
    mutations: Annotated[tuple[MutationDocument, ...], NonEmpty] = ()

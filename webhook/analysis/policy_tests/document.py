"""A policy test file as its author writes it."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from webhook.checks.sdk.parameters import (
    LabelKey,
    LabelValue,
    NonEmpty,
    PolicyModel,
    RuleName,
    WrittenDayOrTime,
    WrittenDuration,
    WrittenSelector,
    WrittenTaint,
)
from webhook.inputs.files.validation import described
from webhook.kube.quantity import parse_quantity
from webhook.policy.document import MutationDocument
from webhook.results.needs import AppliedAction
from webhook.results.verdict import Because, Verdict

FORMAT_VERSION = 1
MOST_NODES = 50_000


def _quantity(written: Any) -> Any:
    if type(written) not in (int, float, str):
        raise ValueError(f"expected a quantity such as 2 or 8Gi, found {described(written)}")
    parse_quantity(written)
    return written


def _qualified(text: str) -> str:
    namespace, _, name = text.partition("/")
    if not (namespace and name):
        raise ValueError(f"{text!r} is not namespace/name, as in monitoring/node-exporter")
    return text


_Text = Annotated[str, NonEmpty]
_Quantity = Annotated[Any, PlainValidator(_quantity, json_schema_input_type=float | str)]


class CompactNode(PolicyModel):
    """A node, or several that are alike."""

    labels: dict[LabelKey, LabelValue] = Field(
        default_factory=dict, description="kubernetes.io/hostname is added."
    )
    taints: tuple[WrittenTaint, ...] = Field((), description="Each as key[=value]:effect.")
    allocatable: dict[str, _Quantity] = Field(
        default_factory=dict, description="Without it, any request fits. `pods` defaults to 110."
    )
    count: int | None = Field(
        None, ge=1, le=MOST_NODES, strict=True, description="Makes NAME-1, NAME-2 and so on."
    )
    age: WrittenDuration | None = Field(
        None, description="Such as 2m, to test `grace`. Default: older than any grace."
    )


class CompactPool(PolicyModel):
    """A pool that is discovered in the cluster, as a Karpenter NodePool is."""

    labels: dict[LabelKey, LabelValue] = Field(
        default_factory=dict, description="Those of every node."
    )
    requirements: WrittenSelector | None = Field(
        None, description="The labels that may vary, as `kubernetes.io/arch in (amd64, arm64)`."
    )
    taints: tuple[WrittenTaint, ...] = Field((), description="Each as key[=value]:effect.")
    startup_taints: tuple[WrittenTaint, ...] = Field((), description="Those that an agent removes.")


class CompactPods(PolicyModel):
    """Pods that are on nodes already, one on each."""

    nodes: Annotated[tuple[_Text, ...], NonEmpty] = Field(
        description="The nodes' names. `*` is a wildcard."
    )
    daemon_set: Annotated[str, AfterValidator(_qualified)] = Field(
        "", description="Their owner, as namespace/name. Without one they are in `default`."
    )
    ready: bool = Field(True, strict=True, description="Whether they are Ready.")
    labels: dict[LabelKey, LabelValue] = Field(
        default_factory=dict, description="The pods' labels, for pod affinity."
    )
    pod: dict[str, Any] = Field(
        default_factory=dict, description="The pod spec, for requests, host ports and priority."
    )


class CompactDaemonSet(PolicyModel):
    """A DaemonSet by the parts that matter, or from a file."""

    name: Annotated[str, AfterValidator(_qualified)] = Field(
        "", description="As namespace/name. With `file`, it picks one of several."
    )
    pod: dict[str, Any] = Field(
        default_factory=dict, description="The pod spec. Containers, names and images are optional."
    )
    labels: dict[LabelKey, LabelValue] = Field(
        default_factory=dict, description="The DaemonSet's own."
    )
    annotations: dict[str, str] = Field(default_factory=dict, description="The DaemonSet's own.")
    update_strategy: dict[str, Any] = Field(default_factory=dict, description="As in a manifest.")
    file: _Text = Field("", description="A manifest, relative to the test file.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.file and self.model_fields_set - {"file", "name"}:
            raise ValueError("a DaemonSet from a file takes no other key than name")
        return self


class ExpectedRule(PolicyModel):
    """A rule that fires. Only the fields that are given are compared."""

    name: str = Field(description="A rule of the policy.")
    action: AppliedAction | None = Field(None, description="As applied; `none` if it is exempt.")
    because: Because | None = Field(None, description="Why that is not the rule's own action.")
    nodes: tuple[str, ...] | None = Field(None, description="All the nodes that it concerns.")
    pools: tuple[str, ...] | None = Field(None, description="All the pools that it concerns.")


_NameOrRule = Annotated[
    ExpectedRule,
    BeforeValidator(
        lambda written: {"name": written} if isinstance(written, str) else written,
        json_schema_input_type=str | ExpectedRule,
    ),
]


class Expectation(PolicyModel):
    """What the policy must make of the change."""

    verdict: Verdict
    rules: tuple[_NameOrRule, ...] | None = Field(
        None, description="Every rule that fires, in any order. Exempt ones may be left out."
    )


class ClusterKeys(PolicyModel):
    """What a file sets for all of its cases, and a case may replace."""

    nodes: dict[_Text, CompactNode] = Field(default_factory=dict, description="The nodes, by name.")
    namespaces: dict[_Text, dict[LabelKey, LabelValue]] = Field(
        default_factory=dict,
        description="Each one's labels, by its name. A case adds to its file's.",
    )
    snapshots: tuple[_Text, ...] = Field(
        (), description="Files as for --snapshot, relative to this one. `nodes` are added to them."
    )
    cluster_name: _Text = Field(
        "",
        description="The name that a policy's `clusters` sees. Default: the snapshot's, or none.",
    )
    pools: dict[RuleName, CompactPool] = Field(
        default_factory=dict,
        description="The pools, by name.",
    )
    pods: tuple[CompactPods, ...] = Field(
        (), description="All the pods, beside the snapshots'. Without this key, they are unknown."
    )
    mutations: tuple[MutationDocument, ...] = Field(
        (), description="As in a policy, and applied after the policy's own."
    )
    now: WrittenDayOrTime | None = Field(
        None, description="The day or time, as in an exemption's `expires`. Default: now."
    )


class CaseDocument(ClusterKeys):
    """One change, and its expected verdict."""

    name: _Text = Field(description="What the case shows. Unique in the file.")
    operation: Literal["apply", "audit", "prune"] = Field(
        "apply", description="The DaemonSet is applied, is audited as installed, or is removed."
    )
    daemon_set: dict[str, Any] | None = Field(
        None, description="Required, except that an audit without it judges the whole cluster."
    )
    old: dict[str, Any] | None = Field(None, description="The version that it replaces, if any.")
    others: tuple[dict[str, Any], ...] = Field((), description="Other DaemonSets in the cluster.")
    user: _Text = Field("", description="Who applies it. Makes the case an admission.")
    groups: tuple[_Text, ...] = Field((), description="Their groups. Makes the case an admission.")
    expect: Expectation

    @model_validator(mode="after")
    def _fits_its_operation(self) -> Self:
        if self.daemon_set is None and self.operation != "audit":
            raise ValueError("daemonSet is required")
        if self.old is not None and self.operation != "apply":
            raise ValueError(f"`operation: {self.operation}` takes no old")
        if (self.user or self.groups) and self.operation == "audit":
            raise ValueError("`operation: audit` takes no user or groups")
        return self


class SuiteDocument(ClusterKeys):
    """Tests of a daemonguard policy."""

    version: Literal[1] = Field(description="The version of this format.")
    policy: _Text = Field(
        "", description="A file or folder, relative to this file. Or give --policy."
    )
    cases: Annotated[tuple[CaseDocument, ...], NonEmpty]

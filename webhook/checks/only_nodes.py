from collections.abc import Iterator
from typing import ClassVar, Self

from pydantic import ConfigDict, Field, model_validator

from webhook.checks.forbidden_nodes import trespasses
from webhook.checks.sdk import Check, Context, Finding
from webhook.checks.sdk.parameters import LabelKey, NodeSetName
from webhook.common.private_text import private
from webhook.kube import kinds
from webhook.kube.labels import Requirement, shown_value
from webhook.placement.bitsets import NodeSet, without
from webhook.placement.queries import LabelledQuery, NodeQuery

_NO_NODE = NodeQuery("no node", [])


class OnlyNodes(Check):
    """The pods must stay within a set of nodes.

    A node counts even if the pod could not start there. A Namespace that lacks the `sameLabel` may
    use none.

    Example:
        nodeSets: {gpu: nvidia.com/gpu.present=true}
        rule: {nodes: gpu}
        nodes:
          web-1: {}
          gpu-1: {labels: {nvidia.com/gpu.present: "true"}}
        fires:
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
        passes:
          nodeSelector: {nvidia.com/gpu.present: "true"}
    """

    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": [key]} for key in ("nodes", "sameLabel")]}
    )
    is_boundary: ClassVar[bool] = True

    nodes: NodeSetName = Field("all", description="A node set. Optional with sameLabel.")
    same_label: LabelKey | None = Field(
        None, description="A node must have the value that the Namespace has for this label."
    )

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not (self.same_label or "nodes" in self.model_fields_set):
            raise ValueError("nodes is required, unless sameLabel is given")
        return self

    @property
    def reads_namespace(self) -> bool:
        return self.same_label is not None or super().reads_namespace

    def named_nodes(self) -> tuple[str | None, str | None]:
        return self.nodes, self.same_label

    def label_requirements(self, context: Context) -> list[Requirement]:
        query, _ = self._allowed(context)
        return query.requirements if query else []

    def findings(self, context: Context) -> Iterator[Finding]:
        query, where = self._allowed(context)
        if query:
            yield from trespasses(context, query, where, inside=False)
        else:
            headline = f"{context.daemon_set} was not checked: {where}"
            yield Finding("no-namespace", headline, unchecked=True)

    def unwanted_nodes(self, context: Context) -> NodeSet:
        query, _ = self._allowed(context)
        placed = context.nodes
        return without(placed.placement.judged, query.select(placed.fleet)) if query else 0

    def _allowed(self, context: Context) -> tuple[NodeQuery | None, str]:
        """The nodes, and words for the others; or None, and why they are not known."""
        query, key = context.settings.node_sets[self.nodes], self.same_label
        if key is None:
            return query, f"outside the set {query}"
        cluster, name = context.cluster, context.daemon_set.namespace
        namespace = cluster.namespaces.get(name)
        if namespace and key in namespace.labels:
            value = shown_value(namespace.labels[key])
            label = private(f"{key}={value}", f"its namespace's value of {key}")
            outside = "" if self.nodes == "all" else f"outside the set {query}, or "
            return LabelledQuery(query, key, namespace.labels[key]), f"{outside}without {label}"
        if namespace:
            return _NO_NODE, f"but may use none, as its namespace has no label {key}"
        missing = cluster.why_missing(kinds.NAMESPACE)
        if context.on_admission and not missing:
            # It exists, or the API server would not ask. Unchecked, it might be admitted.
            return _NO_NODE, "though its namespace has not been seen yet; try again"
        reason = (missing and missing.error) or "add it to the snapshot or the manifests"
        return None, f"the Namespace {name} is unknown: {reason}"

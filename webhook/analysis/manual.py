"""A check's manual, read from its docstring and its fields, with its example judged."""

import inspect
import textwrap
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo

from webhook.analysis.audit.whole_cluster import audit
from webhook.analysis.policy_tests.compact import expanded_manifest, expanded_nodes
from webhook.analysis.policy_tests.document import CompactNode
from webhook.checks.sdk import Check, Context
from webhook.checks.sdk.parameters import Bound, PolicyModel
from webhook.checks.sdk.registry import check_named
from webhook.common.errors import InputError
from webhook.common.flow_yaml import flow_yaml
from webhook.inputs.files.documents import Document, parse_documents, validated
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet, DaemonSetStatus
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.policy.change import DaemonSetChange
from webhook.policy.finishing import finish
from webhook.policy.judge import judge
from webhook.policy.loading import parse_policy
from webhook.policy.policy import Policy
from webhook.results.authoring import Example, Manual, Parameter
from webhook.results.needs import Needs
from webhook.results.verdict import Result

_NAMESPACE = "demo"


class _ExampleDocument(PolicyModel):
    node_sets: dict[str, Any] = Field(default_factory=dict)
    rule: dict[str, Any]
    nodes: dict[str, CompactNode]
    others: dict[str, dict[str, Any]] = Field(default_factory=dict)
    old: dict[str, Any] | None = None
    fires: dict[str, Any]
    passes: dict[str, Any]


def manual_of(name: str) -> Manual:
    check = check_named(name)
    prose, found, example = inspect.cleandoc(check.__doc__ or "").partition("\nExample:\n")
    if not found:
        raise InputError(f"the docstring of the check {name} must end with an `Example:`")
    summary, _, description = prose.strip().partition("\n\n")
    parameters = [
        Parameter(
            field.alias or key, field.description or "", field.is_required(), written_default(field)
        )
        for key, field in check.model_fields.items()
        if key not in Check.model_fields
    ]
    judged = _example(name, textwrap.dedent(example))
    summary = " ".join(summary.split())
    return Manual(name, summary, description, check.default_action, parameters, judged)


def written_default(field: FieldInfo) -> object:
    """A field's default as a policy would write it, or None."""
    default = None if field.is_required() or field.default_factory else field.default
    if isinstance(default, Bound):
        return default.text if default.is_percentage else default.numerator
    if isinstance(default, tuple):
        return list(default) or None
    return None if default == "" else default


def _example(check: str, example: str) -> Example:
    [document] = parse_documents(example.encode(), f"the example of {check}")
    written = validated(_ExampleDocument, document)
    text = _policy_text(check, written)
    policy = parse_policy(text, "policy.yaml")

    def daemon_set(name: str, pod: dict[str, Any]) -> DaemonSet:
        compact = Document({"pod": pod}, document.source)
        return expanded_manifest(compact, f"{_NAMESPACE}/{name}").daemon_set

    others = [daemon_set(name, pod) for name, pod in written.others.items()]
    cluster = Cluster(
        fleet=Fleet(expanded_nodes(written.nodes)),
        daemon_sets={other.key: other for other in others},
        listed=frozenset([kinds.NODE, kinds.DAEMON_SET]),
    )
    old = None if written.old is None else daemon_set("agent", written.old)
    changes = (
        DaemonSetChange(daemon_set=daemon_set("agent", pod), old=old)
        for pod in (written.fires, written.passes)
    )
    fires, passes = (_judged(policy, cluster, change) for change in changes)
    for fault in (*fires.faults, *passes.faults):
        raise fault.error
    return Example(example, text, _scene(example), fires, passes)


def _judged(policy: Policy, cluster: Cluster, change: DaemonSetChange) -> Result:
    now = datetime.now(UTC)
    if not policy.rules[0].check.audit_only:
        return finish(judge(policy, cluster, change, now), Needs(fix=("deny", "warn")))
    pods = Context(change.daemon_set, cluster, policy.settings).nodes.placement.desired.bit_count()
    status = DaemonSetStatus(
        desired_number_scheduled=pods, current_number_scheduled=pods, number_ready=pods
    )
    installed = change.daemon_set.model_copy(update={"status": status})
    cluster = replace(cluster, daemon_sets={installed.key: installed})
    return audit(policy, cluster, now, Needs()).daemon_sets[0].result


def _policy_text(check: str, written: _ExampleDocument) -> str:
    lines = ["version: 1"]
    if written.node_sets:
        lines += ["nodeSets:", *(f"  {k}: {flow_yaml(v)}" for k, v in written.node_sets.items())]
    lines += ["rules:", "  - name: example", f"    check: {check}"]
    lines += [f"    {key}: {flow_yaml(value)}" for key, value in written.rule.items()]
    return "\n".join(lines)


def _scene(example: str) -> str:
    """Without the keys that the policy shows."""
    kept, key = [], ""
    for line in example.splitlines():
        if not line.startswith(" "):
            key = line.partition(":")[0]
        if key not in ("rule", "nodeSets"):
            kept.append(line)
    return "\n".join(kept)

"""Small clusters, DaemonSets and policies, for tests that call the engine itself."""

import copy
import json
from dataclasses import replace
from datetime import UTC, datetime

import jsonpatch
import yaml

from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node import Node
from webhook.kube.taints import parse_taint
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.policy.change import DaemonSetChange
from webhook.policy.finishing import finish
from webhook.policy.fixes import FixSearch
from webhook.policy.judge import judge
from webhook.policy.loading import parse_policy
from webhook.report.findings import finding_lines
from webhook.report.fixes import json_patch
from webhook.results.needs import Needs

NOW = datetime(2027, 1, 15, 12, tzinfo=UTC)
OS = "kubernetes.io/os"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
FARGATE = "eks.amazonaws.com/compute-type"


def node(name, labels=None, *taints, cpu="4"):
    written = [parse_taint(taint).model_dump(exclude_defaults=True) for taint in taints]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {OS: "linux", **(labels or {})}},
        "spec": {"taints": written},
        "status": {"allocatable": {"cpu": cpu, "memory": "16Gi", "pods": "110"}},
    }


def nodes(prefix, count, labels=None, *taints):
    return [node(f"{prefix}-{number}", labels, *taints) for number in range(1, count + 1)]


def fargate_node(name="fargate-1"):
    return node(name, {FARGATE: "fargate"}, f"{FARGATE}=fargate:NoSchedule")


def manifest(name="team/agent", *, annotations=None, status=None, strategy=None, **pod):
    namespace, name = name.split("/")
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": "agent:1"}], **pod},
        },
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}},
        "spec": spec | ({"updateStrategy": strategy} if strategy else {}),
        **({"status": status} if status else {}),
    }


def containers(image="agent:1", **fields):
    return [{"name": "main", "image": image, **fields}]


def exists(key, effect=None, seconds=None):
    fields = {"key": key, "operator": "Exists", "effect": effect, "tolerationSeconds": seconds}
    return {name: value for name, value in fields.items() if value is not None}


def expression(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def affinity(*terms):
    """Each term is a list of expressions."""
    written = [{"matchExpressions": term} if term else {} for term in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": written}}}


def rule(check, **fields):
    return {"name": check, "check": check, **fields}


def policy(*rules, **sections):
    text = yaml.safe_dump({"version": 1, "rules": list(rules), **sections}, sort_keys=False)
    return parse_policy(text, "policy.yaml")


def cluster(fleet, *daemon_sets):
    """`fleet` is None for nodes that are unknown."""
    models = [DaemonSet.model_validate(each) for each in daemon_sets]
    return Cluster(
        fleet=None if fleet is None else Fleet(map(Node.model_validate, fleet)),
        daemon_sets={each.key: each for each in models},
        listed=frozenset([kinds.NODE, kinds.DAEMON_SET]),
    )


def verdict(rules, fleet, new, old=None, *, others=(), requester=None, now=NOW, installed=False):
    """`rules` is a policy, or one rule."""
    change = DaemonSetChange(
        daemon_set=DaemonSet.model_validate(new), requester=requester, installed=installed
    )
    if old:
        change = replace(
            change,
            old=DaemonSet.model_validate(old),
            spec_changed=old["spec"] != new["spec"],
            template_changed=old["spec"]["template"] != new["spec"]["template"],
        )
    chosen = policy(rules) if isinstance(rules, dict) else rules
    result = judge(chosen, cluster(fleet, *others), change, now)
    for ruling in result.rulings:
        if ruling.error:
            raise ruling.error
    return result


def finished(evaluation):
    result = finish(evaluation, Needs(fix=("deny",)))
    for fault in result.faults:
        raise fault.error
    return result


def fix_for(evaluation, rulings):
    keys, findings = {ruling.key for ruling in rulings}, finish(evaluation, Needs()).findings
    return FixSearch([evaluation]).clearing([found for found in findings if found.key in keys]).fix


def text(evaluation):
    result = finished(evaluation)
    return "\n".join(line for each in result.findings for line in finding_lines(result, each))


def codes(result):
    return [ruling.finding.code for ruling in result.rulings]


def is_unchecked(evaluation):
    return any(ruling.because == "unchecked" for ruling in evaluation.rulings)


def concerned(result):
    (ruling,) = result.rulings
    return result.context.cluster.fleet.names(ruling.finding.nodes)


def patched(raw, fix):
    return jsonpatch.apply_patch(copy.deepcopy(raw), json.loads(json.dumps(json_patch(fix))))


def fixed_pod(result, raw):
    """The pod spec after the fix for every ruling, less its containers; or None."""
    fix = fix_for(result, result.rulings)
    if fix is None:
        return None
    pod = patched(raw, fix)["spec"]["template"]["spec"]
    return {key: value for key, value in pod.items() if key != "containers"}


def write(path, *documents):
    path.write_text(yaml.safe_dump_all(documents, sort_keys=False))
    return str(path)

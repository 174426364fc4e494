"""NodePools for tests: written, and generated with templates to hold against them."""

from dataclasses import replace
from itertools import product

from tests.support import judging
from tests.support.judging import affinity, expression, manifest
from webhook.analysis.pools.coverage import pool_coverage
from webhook.checks.sdk import ClusterSettings
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node_pool import NodePool
from webhook.kube.taints import parse_taint

ARCH = "kubernetes.io/arch"
POOL = "karpenter.sh/nodepool"
AWS = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}


def node_pool(name="spot", *requirements, labels=None, taints=(), startup=()):
    spec = {
        "nodeClassRef": AWS,
        "requirements": list(requirements),
        "taints": [parse_taint(each).model_dump(exclude_defaults=True) for each in taints],
        "startupTaints": [parse_taint(each).model_dump(exclude_defaults=True) for each in startup],
    }
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": {"metadata": {"labels": labels or {}}, "spec": spec}},
    }


def cluster_with(pools, nodes=None, **fields):
    found = {each["metadata"]["name"]: NodePool.model_validate(each) for each in pools}
    cluster = judging.cluster(nodes or [judging.node("web-1", {ARCH: "amd64"})])
    return replace(cluster, other_kinds={kinds.NODE_POOL: found}, **fields)


def coverage(pool, daemon_set, nodes=None):
    """None if the pool can have no node."""
    cluster, settings = cluster_with([pool], nodes), ClusterSettings.built_in()
    found = pool_coverage(DaemonSet.model_validate(daemon_set), cluster, settings)
    return found.get(pool["metadata"]["name"])


# Generated cases name only the first values of each key, so the rest stand for all others.
_NAMED = {"team": ["a", "b"], "size": ["2", "4"], ARCH: ["amd64", "arm64"]}
_ALL = {
    "team": ["a", "b", "z", None],
    "size": [*"012345", "6", "large", None],
    ARCH: ["amd64", "arm64"],
}


def _expression(random, key, *more_operators):
    operators = ["In", "In", "NotIn", "Exists", "DoesNotExist"]
    operator = random.choice(operators + (["Gt", "Lt", *more_operators] if key == "size" else []))
    if operator.endswith("Exists") or operator == "DoesNotExist":
        return expression(key, "Exists" if key == ARCH else operator)
    count = random.randint(1, 2) if operator.endswith("In") else 1
    return expression(key, operator, *random.sample(_NAMED[key], count))


def generated_pool(random, name="spot"):
    keys = random.choices(list(_NAMED), k=random.randint(0, 4))
    taints = ["batch:NoSchedule"] if random.random() < 0.15 else []
    return node_pool(name, *(_expression(random, it, "Gte", "Lte") for it in keys), taints=taints)


def generated_template(random, name="default/agent"):
    terms = [
        [_expression(random, key) for key in random.choices(list(_NAMED), k=random.randint(1, 2))]
        for _ in range(random.randint(1, 3))
    ]
    pod = {"affinity": affinity(*terms)}
    if random.random() < 0.15:
        key = random.choice(list(_NAMED))
        pod["nodeSelector"] = {key: random.choice(_NAMED[key])}
    if random.random() < 0.5:
        pod["tolerations"] = [judging.exists("batch")]
    return manifest(name, **pod)


def holds(requirement, labels):
    value, values = labels.get(requirement["key"]), requirement.get("values", [])
    operator = requirement["operator"]
    if operator[0] in "GL":
        if not (value or "").isdigit():
            return False
        more = int(value) - int(values[0])
        return {"Gt": more > 0, "Lt": more < 0, "Gte": more >= 0, "Lte": more <= 0}[operator]
    return {
        "In": value in values,
        "NotIn": value not in values,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }[operator]


def possible_labels(pool):
    """Of every node that a generated pool can launch, by brute force."""
    requirements = pool["spec"]["template"]["spec"]["requirements"]
    declared = {ARCH, *(each["key"] for each in requirements)}
    for values in product(*(_ALL[key] if key in declared else [None] for key in _ALL)):
        labels = {key: value for key, value in zip(_ALL, values, strict=True) if value}
        if all(holds(each, labels) for each in requirements):
            yield labels


def word_for(outcomes):
    """From whether each possible node gets a pod."""
    words = {(): None, (True,): "always", (False,): "never", (False, True): "sometimes"}
    return words[tuple(sorted(set(outcomes)))]

"""Seeded rollouts: a few nodes, a DaemonSet on them, what befalls the nodes, and then an update."""

import copy
from dataclasses import dataclass

UNREACHABLE = "node.kubernetes.io/unreachable"
NOT_READY = "node.kubernetes.io/not-ready"
LEAVING = "ToBeDeletedByClusterAutoscaler"
RESERVED = "example.com/reserved"
NAMESPACE = "default"


@dataclass
class Rollout:
    name: str
    nodes: list[dict]
    # Its pods are bound before those of `old` exist.
    neighbour: dict | None
    old: dict
    new: dict
    # By node, the key of the taint that it gets once the old pods run.
    taints: dict[str, str]
    # The tainted nodes whose old pod is gone.
    emptied: list[str]
    # Whether a new pod becomes ready on a node that is not.
    repairs: bool


def node(name, case, labels=None, **allocatable):
    labels = {"case": case, "kubernetes.io/hostname": name, **(labels or {})}
    size = {"cpu": "8", "memory": "8Gi", "pods": "110"} | allocatable
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": {"allocatable": size, "capacity": size},
    }


def daemon_set(name, case, cpu="0"):
    container = {"name": "main", "image": "agent:1", "resources": {"requests": {"cpu": cpu}}}
    pod = {"nodeSelector": {"case": case}, "containers": [container]}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    }


def taints_of(key):
    effects = ["NoSchedule", "NoExecute"] if key in (UNREACHABLE, NOT_READY) else ["NoSchedule"]
    return [{"key": key, "effect": effect} for effect in effects]


def rollout(random, number):
    name, chance = f"case-{number}", lambda probability: random.random() < probability
    surges = chance(0.35)
    nodes, taints = [], {}
    for position in range(random.randint(3, 5)):
        member = f"{name}-{position}"
        if chance(0.3):
            taints[member] = random.choice([*[UNREACHABLE] * 4, NOT_READY, LEAVING, RESERVED])
        # A node that is leaving would soon be gone, and here it stays, so its pod must fit.
        size = {}
        if taints.get(member) != LEAVING and chance(0.3):
            size = random.choice([{"cpu": "1"}, {"cpu": "1"}, {"cpu": "1"}, {"pods": "2"}])
        nodes.append(node(member, name, {"tier": "b" if chance(0.2) else "a"}, **size))

    old = daemon_set(name, name, random.choice(["100m", "400m", "400m", "800m", "2"]))
    pod = old["spec"]["template"]["spec"]
    pod["tolerations"] = [{"operator": "Exists"}] if chance(0.35) else []
    pod["hostNetwork"] = chance(0.3)
    if chance(0.2):
        pod["containers"][0]["ports"] = [{"containerPort": 9100, "hostPort": 9100}]
    if chance(0.1):
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": old["spec"]["selector"]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
        pod["affinity"] = {"podAntiAffinity": required}
    if chance(0.15):
        pod["nodeSelector"]["tier"] = "a"

    new = copy.deepcopy(old)
    pod = new["spec"]["template"]["spec"]
    pod["containers"][0]["image"] = "agent:2"
    if chance(0.5):
        pod["containers"][0]["resources"]["requests"]["cpu"] = random.choice(["400m", "800m", "2"])
    if chance(0.2) and not pod["nodeSelector"].pop("tier", None):
        pod["nodeSelector"]["tier"] = "a"
    if chance(0.1):
        pod["tolerations"] = [] if pod["tolerations"] else [{"operator": "Exists"}]
    if chance(0.08):
        pod["priorityClassName"] = "missing"
    budget = random.choice([1, 1, 1, 1, 2, 2, 3, "25%", "26%", "50%", "100%"])
    amounts = {"maxSurge": budget if surges else 0, "maxUnavailable": 0 if surges else budget}
    new["spec"]["updateStrategy"] = {"type": "RollingUpdate", "rollingUpdate": amounts}

    neighbour = daemon_set(f"{name}-neighbour", name, "300m") if chance(0.4) else None
    emptied = [member for member in taints if chance(0.2)]
    return Rollout(
        name, nodes, neighbour, old, new, taints, emptied, pod["hostNetwork"] and chance(0.5)
    )

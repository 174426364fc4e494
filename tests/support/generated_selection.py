"""Seeded, awkward nodes and DaemonSets: everything that the DaemonSet controller looks at."""

LONG_NAME = "a-node-name-that-is-too-long-to-be-a-label-value." * 2 + "example.com"
NODE_NAMES = [*(f"node-{number}" for number in range(19)), LONG_NAME]

INT64_MAX = 2**63 - 1
NUMBERS = ["0", "1", "7", "007", "8", "10", str(INT64_MAX), str(INT64_MAX + 1)]
NOT_NUMBERS = ["", "1.5", "1_000", "0x10", "1e3", "abc"]
LABELS = {
    "kubernetes.io/os": ["linux", "linux", "windows", "Linux"],
    "node-role.kubernetes.io/control-plane": ["", "true"],
    "pool": ["a", "b", "c", "A", ""],
    "example.com/disk": ["ssd", "hdd", "a.b_c-d"],
    "generation": NUMBERS + NOT_NUMBERS,
}
# Accepted in affinity up to Kubernetes 1.32, where they void their term. Refused since.
ILLEGAL_VALUES = ["-5", "+5", " 7", "a b", "a\n", "x" * 64, "\N{ARABIC-INDIC DIGIT SEVEN}"]

TAINTS = {
    "dedicated": ["gpu", "db", ""],
    "example.com/spot": ["true", ""],
    "node-role.kubernetes.io/control-plane": [""],
    "node.kubernetes.io/not-ready": [""],
    "node.kubernetes.io/unreachable": [""],
    "node.kubernetes.io/unschedulable": [""],
    "node.kubernetes.io/disk-pressure": ["", "true"],
    "node.kubernetes.io/memory-pressure": [""],
    "node.kubernetes.io/pid-pressure": [""],
    "node.kubernetes.io/network-unavailable": [""],
    "node.cloudprovider.kubernetes.io/uninitialized": ["true"],
}
EFFECTS = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]


def some(random, make, *counts):
    return [make(random) for _ in range(random.choice(counts))]


def node(random, name):
    labels = {key: random.choice(values) for key, values in LABELS.items() if random.random() < 0.7}
    taints = {(each["key"], each["effect"]): each for each in some(random, taint, 0, 0, 1, 1, 2, 3)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": list(taints.values()), "unschedulable": random.random() < 0.1},
    }


def taint(random):
    key = random.choice([*TAINTS, "dedicated", "dedicated", "example.com/spot"])
    return {"key": key, "value": random.choice(TAINTS[key]), "effect": random.choice(EFFECTS)}


def daemon_set(random, name):
    spec = {
        "containers": [{"name": "main", "image": "example.com/agent"}],
        "hostNetwork": random.random() < 0.3,
        "tolerations": some(random, toleration, 0, 1, 2, 3, 6),
    }
    if random.random() < 0.3:
        keys = random.sample(list(LABELS), random.choice([0, 1, 1, 1, 2]))
        spec["nodeSelector"] = {key: random.choice(LABELS[key]) for key in keys}
    if random.random() < 0.75:
        spec["affinity"] = affinity(random)
    if random.random() < 0.06:
        spec["nodeName"] = random.choice([*NODE_NAMES, "absent"])
    labels = {"app": name}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "selector": {"matchLabels": labels},
            "updateStrategy": {"type": "OnDelete"},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }


def toleration(random):
    result = taint(random)
    spelling = random.choices(["Equal", "omitted", "Exists", "keyless"], [3, 3, 5, 1])[0]
    if spelling != "omitted":
        result["operator"] = "Equal" if spelling == "Equal" else "Exists"
    if spelling in ("Exists", "keyless") or random.random() < 0.2:
        del result["value"]
    if spelling == "keyless":
        del result["key"]
    if random.random() < 0.35:
        del result["effect"]
    elif result["effect"] == "NoExecute" and random.random() < 0.5:
        result["tolerationSeconds"] = random.choice([-1, 0, 300])
    return result


def affinity(random):
    if random.random() < 0.05:
        return random.choice([{}, {"nodeAffinity": {}}])
    preferred = [{"weight": 1, "preference": {"matchExpressions": [expression(random)]}}]
    required = {"nodeSelectorTerms": some(random, term, 1, 1, 2, 3)}
    node_affinity = {}
    if random.random() < 0.15:
        node_affinity["preferredDuringSchedulingIgnoredDuringExecution"] = preferred
    if random.random() < 0.95:
        node_affinity["requiredDuringSchedulingIgnoredDuringExecution"] = required
    return {"nodeAffinity": node_affinity}


def term(random):
    if random.random() < 0.07:
        return random.choice([{}, {"matchExpressions": []}, {"matchFields": []}])
    fields = some(random, field, 0, 0, 0, 0, 1, 1, 2)
    expressions = some(random, expression, 0 if fields else 1, 1, 1, 2, 3)
    return {"matchExpressions": expressions, "matchFields": fields}


def field(random):
    name = random.choice([*NODE_NAMES, LONG_NAME, "absent"])
    return {"key": "metadata.name", "operator": random.choice(["In", "NotIn"]), "values": [name]}


def expression(random):
    operator = random.choice(["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    key = random.choice([*LABELS, "absent"])
    if operator in ("Exists", "DoesNotExist"):
        return {"key": key, "operator": operator}
    if operator in ("Gt", "Lt"):
        key = "generation" if random.random() < 0.9 else key
        values = [random.choice(NUMBERS * 2 + NOT_NUMBERS)]
    else:
        values = random.choices([*LABELS.get(key, []), "", "other"], k=random.choice([1, 2, 3]))
    if random.random() < 0.05:
        values[-1] = random.choice(ILLEGAL_VALUES)
    return {"key": key, "operator": operator, "values": values}

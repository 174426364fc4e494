"""Small clusters for the audit's tests, and the command line run on them."""

import json
from datetime import UTC, datetime
from random import Random

from tests.support import ROOT
from tests.support.snapshots import state_of
from webhook.analysis.audit.whole_cluster import audit
from webhook.kube.taints import parse_taint
from webhook.policy.loading import load_policy
from webhook.report.html import NEEDS

EXAMPLE = [
    f"--policy={ROOT / 'policies/default.yaml'}",
    f"--snapshot={ROOT / 'examples/fleet.yaml'}",
    f"--snapshot={ROOT / 'examples/cluster.yaml'}",
]
EVERYWHERE = {"name": "everywhere", "check": "coverage"}
# For tests of what happens where no rule speaks.
SILENT = {"name": "silent", "check": "blanket-toleration", "for": ["nowhere/*"]}


def node(name, *taints, cpu="4", **labels):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux", **labels}},
        "spec": {"taints": [parse_taint(each).model_dump() for each in taints]},
        "status": {"allocatable": {"cpu": cpu, "memory": "8Gi", "pods": "110"}},
    }


def daemon_set(name="agent", *, namespace="default", cpu="10m", status=None, **spec):
    """`status` is (desired, current, ready, misscheduled)."""
    container = {"name": "main", "image": "agent", "resources": {"requests": {"cpu": cpu}}}
    labels = {"app": "agent"}
    keys = "desiredNumberScheduled", "currentNumberScheduled", "numberReady", "numberMisscheduled"
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [container], **spec},
            },
        },
        **({"status": dict(zip(keys, status, strict=True))} if status else {}),
    }


def pod(on, phase="Running", of="agent", ready=False):
    owner = {"kind": "DaemonSet", "name": of}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"{of}-{on}", "namespace": "default", "ownerReferences": [owner]},
        "spec": {"nodeName": on, "containers": [{"name": "main"}]},
        "status": {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]},
    }


def tolerating(*keys):
    return [{"key": key, "operator": "Exists"} for key in keys]


def policy(*rules, **fields):
    return json.dumps({"version": 1, "rules": list(rules), **fields})


def files(folder, objects, policy_text=None):
    """Writes a snapshot and a policy, and returns the options that name them."""
    snapshot = folder / "snapshot.json"
    snapshot.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    if policy_text is None:
        return [f"--snapshot={snapshot}"]
    (folder / "policy.yaml").write_text(policy_text)
    return [f"--snapshot={snapshot}", f"--policy={folder / 'policy.yaml'}"]


def audit_of(folder, objects, policy_text):
    (folder / "policy.yaml").write_text(policy_text)
    cluster = state_of(*objects).cluster
    return audit(load_policy(folder / "policy.yaml"), cluster, datetime.now(UTC), NEEDS)


def large_cluster():
    """5,000 nodes in 40 pools, and 100 DaemonSets to which hardly two nodes are alike."""
    random = Random(1)
    objects = []
    for number in range(5000):
        pool = f"{random.choice(['batch', 'web', 'highmem', 'gpu'])}-{random.randrange(10)}"
        taints = [f"dedicated-{pool}=true:NoSchedule"] if pool[0] in "hg" else []
        if random.random() < 0.03:
            taints.append(f"ToBeDeletedByClusterAutoscaler={number}:NoSchedule")
        if random.random() < 0.01:
            taints.append(f"example.com/repair-{number}=true:NoSchedule")
        flags = {f"feature-{each}": "true" for each in range(20) if random.random() < 0.5}
        name = f"gke-production-europe-west4-{pool}-{random.getrandbits(32):08x}-{number:04}"
        cpu = "1" if pool == "batch-3" else "8"
        objects.append(node(name, *taints, cpu=cpu, pool=pool, **flags))
    pools = sorted({each["metadata"]["labels"]["pool"] for each in objects})
    for number in range(100):
        spec = {"tolerations": [{"operator": "Exists"}]}
        if number % 3 == 0:
            spec["tolerations"] = tolerating(*(f"dedicated-{p}" for p in random.sample(pools, 36)))
        if number % 2:
            spec["nodeSelector"] = {f"feature-{number % 20}": "true"}
        if number % 7 == 0:
            spec["nodeSelector"] = {"pool": random.choice(pools)}
        cpu = "2" if number % 10 == 0 else "10m"
        objects.append(
            daemon_set(f"agent-{number}", namespace=f"team-{number % 9}", cpu=cpu, **spec)
        )
    rules = [
        EVERYWHERE | {"for": ["team-0/*"]},
        {"name": "pods-can-start", "check": "blocked-nodes", "action": "warn"},
    ]
    return objects, policy(*rules)

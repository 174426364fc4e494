"""A small policy, fleet and DaemonSets that the tests of the running server share."""

import json

from tests.support.server import Server

POLICY = """\
version: 1
rules:
  - name: agents-everywhere
    check: coverage
    for: [default/agent*]
    nodes: linux
    min: 100%
  - name: no-blanket
    check: blanket-toleration
    action: warn
  - name: no-surprise-drops
    check: dropped-nodes
"""
LINUX = {"kubernetes.io/os": "linux"}
GPU_TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
GPU_TOLERATION = {"key": "gpu", "operator": "Exists"}


def node(name, labels=LINUX, taints=()):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": list(taints)},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
    }


def daemon_set(name="agent", **pod):
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "main", "image": "agent:1"}], **pod},
            },
        },
    }


FLEET = [node("worker-1"), node("worker-2"), node("gpu-1", taints=[GPU_TAINT])]
DENIED = daemon_set()
ADMITTED = daemon_set(tolerations=[GPU_TOLERATION])
WARNED = daemon_set(tolerations=[{"operator": "Exists"}])


def snapshot_server(folder, *flags, policy=POLICY, **options):
    """A server, not yet started, that judges against FLEET."""
    snapshot = folder / "fleet.json"
    snapshot.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": FLEET}))
    return Server(folder, policy, f"--snapshot={snapshot}", *flags, **options)


def verdict_of(response):
    return response["auditAnnotations"]["verdict"]


def is_unchecked(response):
    return "unchecked" in response["auditAnnotations"]


def nested(depth, leaf="{}"):
    """JSON text in the shape of managedFields; `json.dumps` could not go so deep."""
    return '{"f:a":' * depth + leaf + "}" * depth

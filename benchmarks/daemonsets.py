"""Seeded DaemonSets, each different, as the API server hands them to a webhook."""

import json
import random
from collections.abc import Iterator
from itertools import count

from benchmarks.fleets import MASTERS, POOLS, Pool, Raw, taint_of
from tests.support.server import admission_review

_TAINTED = [MASTERS, *(pool for pool in POOLS if pool.taint and pool.name != "windows")]
_NO_SCHEDULE = [pool for pool in _TAINTED if pool.taint.endswith("NoSchedule")]


def denied(seed: int = 0) -> Iterator[Raw]:
    """Each misses one to three pools. One in seven has a blanket toleration as well."""
    chance = random.Random(seed)
    for number in count():
        missed = chance.sample(_NO_SCHEDULE, chance.randint(1, 3))
        tolerations = [_toleration(pool, chance) for pool in _TAINTED if pool not in missed]
        if number % 7 == 0:
            tolerations.append({"operator": "Exists", "effect": "NoExecute"})
        yield _daemon_set(f"agent-{seed}-{number}", tolerations, 20_000 + number % 9000, chance)


def admitted(seed: int = 0) -> Iterator[Raw]:
    chance = random.Random(seed)
    for number in count():
        tolerations = [_toleration(pool, chance) for pool in _TAINTED]
        port = 9000 + seed * 1000 + number % 1000  # Two with hostNetwork must not share one.
        raw = _daemon_set(f"resident-{seed}-{number}", tolerations, port, chance)
        # A hundred of them must leave room on every node, or no denial would have a fix.
        resources = raw["spec"]["template"]["spec"]["containers"][0]["resources"]
        resources["requests"] = {"cpu": f"{1 + number % 10}m", "memory": "8Mi"}
        yield raw


def review_body(daemon_set: Raw, old: Raw | None = None) -> bytes:
    review = admission_review(_as_sent(daemon_set), old and _as_sent(old))
    return json.dumps(review, separators=(",", ":")).encode()


def _as_sent(daemon_set: Raw) -> Raw:
    """With the managedFields that a real review carries."""
    owned = {"manager": "kubectl", "operation": "Update", "fieldsV1": _fields(daemon_set["spec"])}
    metadata = daemon_set["metadata"] | {"generation": 1, "managedFields": [owned]}
    status = dict.fromkeys(("currentNumberScheduled", "numberMisscheduled", "numberReady"), 0)
    status |= daemon_set.get("status", {})
    return daemon_set | {"metadata": metadata, "status": status}


def _fields(value: object) -> Raw:
    if isinstance(value, dict):
        return {f"f:{key}": _fields(item) for key, item in value.items()}
    named = [each for each in value if "name" in each] if isinstance(value, list) else []
    return {f'k:{{"name":"{each["name"]}"}}': _fields(each) for each in named}


def _toleration(pool: Pool, chance: random.Random) -> Raw:
    taint = taint_of(pool)
    if chance.random() < 0.5:
        return {"key": taint["key"], "operator": "Exists", "effect": taint["effect"]}
    return taint | {"operator": "Equal"}


def _daemon_set(name: str, tolerations: list[Raw], port: int, chance: random.Random) -> Raw:
    labels = {"app.kubernetes.io/name": name}
    container = {
        "name": "agent",
        "image": f"registry.example/{name}:1.{chance.randrange(99)}",
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": f"SETTING_{n}", "value": f"{chance.getrandbits(64):x}"} for n in range(5)],
        "ports": [{"name": "metrics", "containerPort": port, "protocol": "TCP"}],
        "resources": {
            "requests": {"cpu": f"{chance.randint(10, 500)}m", "memory": "128Mi"},
            "limits": {"memory": f"{chance.randint(128, 1024)}Mi"},
        },
        "volumeMounts": [{"name": "logs", "mountPath": "/var/log", "readOnly": True}],
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }
    pod: Raw = {
        "containers": [container],
        "volumes": [{"name": "logs", "hostPath": {"path": "/var/log", "type": ""}}],
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": tolerations,
        "hostNetwork": chance.random() < 0.3,
        "priorityClassName": "system-node-critical",
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    }
    if chance.random() < 0.4:
        expressions = [
            {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64", "arm64"]},
            {"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["fargate"]},
        ]
        terms = {"nodeSelectorTerms": [{"matchExpressions": expressions}]}
        pod["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}
        }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "monitoring", "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
            "updateStrategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0},
            },
            "revisionHistoryLimit": 10,
        },
    }

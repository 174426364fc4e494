"""Short spellings of the objects for which the API server refuses pods."""

from tests.support.blocking import manifest

HOST_PATH = {"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}


def namespace(level=None, version=None, name="default"):
    labels = {"enforce": level, "enforce-version": version}
    labels = {f"pod-security.kubernetes.io/{key}": value for key, value in labels.items() if value}
    return manifest("v1", "Namespace", name, {"labels": labels})


def quota(hard, used=None, namespace="default", **spec):
    status = {"status": {"hard": hard, "used": used}} if used else {}
    spec = {"hard": hard, **spec}
    return manifest("v1", "ResourceQuota", "compute", {"namespace": namespace}, spec=spec, **status)


def account(name, namespace="default"):
    return manifest("v1", "ServiceAccount", name, {"namespace": namespace})


def installed(daemon_set, pods, desired=None):
    counts = {"currentNumberScheduled": pods, "desiredNumberScheduled": desired or pods}
    return daemon_set | {"metadata": daemon_set["metadata"] | {"uid": "u1"}, "status": counts}

"""A DaemonSet's spec as the API server would store it.

The server decodes into Go structs, fills in defaults and encodes again. That drops nulls and most
empty values and respells quantities. Doing the same here, to a manifest and to a stored object
alike, makes the two comparable.
"""

from typing import Any

from webhook.kube.quantity import format_quantity, parse_quantity
from webhook.kube.raw import Json

# Their keys are the user's own, so an empty value is a value.
TEXT_MAPS = frozenset(("annotations", "labels", "matchLabels", "nodeSelector", "volumeAttributes"))
_QUANTITY_MAPS = frozenset(("limits", "overhead", "requests"))
_QUANTITIES = frozenset(("divisor", "sizeLimit"))
_TEXT_LISTS = frozenset(("args", "command", "namespaces", "values"))

# In most fields false, 0 and {} differ from leaving the field out. In these they do not.
_SAME_WHEN_EMPTY = frozenset(
    (
        *("hostIPC", "hostNetwork", "hostPID", "readOnly", "stdin", "stdinOnce", "tty"),
        *("failureThreshold", "periodSeconds", "successThreshold", "timeoutSeconds"),
        *("hostPort", "initialDelaySeconds", "minReadySeconds", "partition"),
        *("chapAuthDiscovery", "chapAuthSession", "sslEnabled"),
        *("metadata", "preference", "resources"),
        *TEXT_MAPS,
        *_QUANTITY_MAPS,
    )
)
_DIFFERENT_WHEN_BLANK = frozenset(("runtimeClassName", "storageClassName"))

_PROBE = {"failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1}
_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_FILES = {"defaultMode": 0o644}

# By the name of the field that holds the struct, or the list of them.
_DEFAULTS: dict[str, Json] = {
    "azureDisk": {"cachingMode": "ReadWrite", "fsType": "ext4", "kind": "Shared"},
    "configMap": _FILES,
    "containers": _CONTAINER,
    "downwardAPI": _FILES,
    "fieldRef": {"apiVersion": "v1"},
    "fileKeyRef": {"optional": False},
    "httpGet": {"path": "/", "scheme": "HTTP"},
    "initContainers": _CONTAINER,
    "iscsi": {"iscsiInterface": "default"},
    "livenessProbe": _PROBE,
    "ports": {"protocol": "TCP"},
    "projected": _FILES,
    "rbd": {"keyring": "/etc/ceph/keyring", "pool": "rbd", "user": "admin"},
    "readinessProbe": _PROBE,
    "resourceFieldRef": {"divisor": "0"},
    "scaleIO": {"fsType": "xfs", "storageMode": "ThinProvisioned"},
    "secret": _FILES,
    "serviceAccountToken": {"expirationSeconds": 3600},
    "startupProbe": _PROBE,
}
_POD = {
    "dnsPolicy": "ClusterFirst",
    "hostUsers": True,  # what its absence means, and older servers drop it
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "securityContext": {},
    "terminationGracePeriodSeconds": 30,
}

# The API's own types nest about 15 deep. Anything deeper than this is in an unknown field.
_DEEPEST = 40


def stored_spec(spec: object) -> Json:
    """Never fails. A field of the wrong type is left for the caller's checks to report."""
    stored: Json = {"revisionHistoryLimit": 10} | _mapping(_stored(without_nulls(spec), "spec"))
    strategy = {"type": "RollingUpdate"} | _mapping(stored.get("updateStrategy"))
    rolls = strategy["type"] == "RollingUpdate"
    if rolls or "rollingUpdate" in strategy:
        amounts = {"maxSurge": 0, "maxUnavailable": 1 if rolls else 0}
        strategy["rollingUpdate"] = amounts | _mapping(strategy.get("rollingUpdate"))
    stored["updateStrategy"] = strategy
    template = _mapping(stored.get("template"))
    if isinstance(pod := template.get("spec"), dict):
        template["spec"] = _POD | pod
        if account := pod.get("serviceAccountName") or pod.get("serviceAccount"):
            template["spec"] |= {"serviceAccount": account, "serviceAccountName": account}
    return stored


def without_nulls(value: Any, name: str = "", depth: int = 0) -> Any:
    """A null field is an absent one, and a null in a map or a list is that type's empty value."""
    if depth > _DEEPEST:
        return None
    if isinstance(value, list):
        empty: object = "" if name in _TEXT_LISTS else {}
        return [empty if item is None else without_nulls(item, name, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if name in TEXT_MAPS:
        texts = ((key, without_nulls(item, "", depth + 1)) for key, item in value.items())
        return {key: "" if item is None else item for key, item in texts}
    return {
        key: 0 if item is None else without_nulls(item, key, depth + 1)
        for key, item in value.items()
        if item is not None or name in _QUANTITY_MAPS
    }


def _stored(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return [_stored(item, name) for item in value]
    if not isinstance(value, dict):
        return _respelt(value) if name in _QUANTITIES else value
    if name in _QUANTITY_MAPS:
        return {key: _respelt(item) for key, item in value.items()}
    if name in TEXT_MAPS:
        return value
    fields = ((key, _stored(item, key)) for key, item in value.items())
    return _defaulted({key: item for key, item in fields if _is_kept(key, item)}, name)


def _is_kept(name: str, value: Any) -> bool:
    if value is None or value == []:
        return False
    if value == "":
        return name in _DIFFERENT_WHEN_BLANK
    return bool(value) or name not in _SAME_WHEN_EMPTY


def _defaulted(struct: Json, name: str) -> Json:
    if name in ("containers", "initContainers"):
        struct.setdefault("imagePullPolicy", _pull_policy(struct.get("image")))
    elif name == "image":
        struct.setdefault("pullPolicy", _pull_policy(struct.get("reference")))
    elif name == "volumes" and struct.keys() == {"name"}:
        struct["emptyDir"] = {}
    elif name == "volumeClaimTemplate":
        struct["spec"] = {"volumeMode": "Filesystem"} | _mapping(struct.get("spec"))
    return _DEFAULTS.get(name, {}) | struct


def _pull_policy(image: object) -> str:
    name, _, digest = str(image).partition("@")
    *folders, last = name.split("/")
    base, _, tag = last.partition(":")
    repository = "/".join([*folders[1:], base])
    # A name that cannot be parsed, such as a placeholder in capitals, has no tag at all.
    is_parsed = repository == repository.lower() and not set(name) & set("${}<> ")
    is_latest = tag == "latest" or not (tag or digest)
    return "Always" if is_parsed and is_latest else "IfNotPresent"


def _respelt(quantity: Any) -> Any:
    try:
        return format_quantity(parse_quantity(quantity))
    except ValueError:
        return quantity


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}

"""Refuses a DaemonSet with a field that is misspelt, misplaced or of the wrong type."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from webhook.common.errors import InputError, did_you_mean
from webhook.common.spelling import most_similar
from webhook.common.text import shortened
from webhook.inputs.files.document import Document, FieldPath, dotted, members
from webhook.inputs.files.validation import wrong_type
from webhook.kube.affinity import PREFERRED_KEY, REQUIRED_KEY
from webhook.kube.defaults import TEXT_MAPS
from webhook.kube.quantity import parse_quantity

TEXT = "text"
BOOL = "true or false"
INT = "a whole number"
INT_OR_TEXT = "a whole number or a percentage"
QUANTITY = "a quantity"
UNREAD = "unread"


def _all_of(field_type: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), field_type)


# The fields of a DaemonSet, down to the parts that decide placement. A type is the name of a
# struct, `[type]` for a list, `{type}` for a map, or one of the words above.
STRUCTS: dict[str, dict[str, str]] = {
    "DaemonSet": {
        **_all_of(TEXT, "apiVersion kind"),
        "metadata": "Metadata",
        "spec": "DaemonSetSpec",
        "status": UNREAD,
    },
    "Metadata": {
        **_all_of(TEXT, "name namespace generateName uid resourceVersion selfLink"),
        **_all_of(TEXT, "creationTimestamp deletionTimestamp"),
        **_all_of(INT, "generation deletionGracePeriodSeconds"),
        **_all_of("{text}", "labels annotations"),
        **_all_of(UNREAD, "finalizers managedFields ownerReferences"),
    },
    "DaemonSetSpec": {
        **_all_of(INT, "minReadySeconds revisionHistoryLimit"),
        "selector": "LabelSelector",
        "template": "Template",
        "updateStrategy": "UpdateStrategy",
    },
    "UpdateStrategy": {"type": TEXT, "rollingUpdate": "RollingUpdate"},
    "RollingUpdate": _all_of(INT_OR_TEXT, "maxSurge maxUnavailable"),
    "Template": {"metadata": "Metadata", "spec": "PodSpec"},
    "PodSpec": {
        **_all_of(TEXT, "dnsPolicy hostname hostnameOverride nodeName preemptionPolicy"),
        **_all_of(TEXT, "priorityClassName restartPolicy runtimeClassName schedulerName"),
        **_all_of(TEXT, "serviceAccount serviceAccountName subdomain"),
        **_all_of(BOOL, "automountServiceAccountToken enableServiceLinks hostIPC hostNetwork"),
        **_all_of(BOOL, "hostPID hostUsers setHostnameAsFQDN shareProcessNamespace"),
        **_all_of(INT, "activeDeadlineSeconds priority terminationGracePeriodSeconds"),
        **_all_of(UNREAD, "dnsConfig ephemeralContainers hostAliases imagePullSecrets"),
        **_all_of(UNREAD, "readinessGates resourceClaims securityContext volumes"),
        **_all_of(UNREAD, "schedulingGroup workloadRef"),
        **_all_of("[Container]", "containers initContainers"),
        "affinity": "Affinity",
        "nodeSelector": "{text}",
        "os": "Named",
        "overhead": "{a quantity}",
        "resources": "Resources",
        "schedulingGates": "[Named]",
        "tolerations": "[Toleration]",
        "topologySpreadConstraints": "[Spread]",
    },
    "Named": {"name": TEXT},
    "Container": {
        **_all_of(TEXT, "name image imagePullPolicy restartPolicy workingDir"),
        **_all_of(TEXT, "terminationMessagePath terminationMessagePolicy"),
        **_all_of(BOOL, "stdin stdinOnce tty"),
        **_all_of("[text]", "args command"),
        **_all_of(UNREAD, "envFrom lifecycle livenessProbe readinessProbe startupProbe"),
        **_all_of(UNREAD, "resizePolicy restartPolicyRules securityContext"),
        **_all_of(UNREAD, "volumeDevices volumeMounts"),
        "env": "[Variable]",
        "ports": "[Port]",
        "resources": "Resources",
    },
    "Variable": {**_all_of(TEXT, "name value"), "valueFrom": UNREAD},
    "Port": {**_all_of(TEXT, "name protocol hostIP"), **_all_of(INT, "containerPort hostPort")},
    "Resources": {**_all_of("{a quantity}", "limits requests"), "claims": UNREAD},
    "Toleration": {**_all_of(TEXT, "key operator value effect"), "tolerationSeconds": INT},
    "Affinity": {
        "nodeAffinity": "NodeAffinity",
        **_all_of("PodAffinity", "podAffinity podAntiAffinity"),
    },
    "NodeAffinity": {REQUIRED_KEY: "NodeSelector", PREFERRED_KEY: "[PreferredTerm]"},
    "NodeSelector": {"nodeSelectorTerms": "[Term]"},
    "PreferredTerm": {"weight": INT, "preference": "Term"},
    "Term": _all_of("[Requirement]", "matchExpressions matchFields"),
    "Requirement": {**_all_of(TEXT, "key operator"), "values": "[text]"},
    "PodAffinity": {REQUIRED_KEY: "[PodTerm]", PREFERRED_KEY: "[PreferredPodTerm]"},
    "PreferredPodTerm": {"weight": INT, "podAffinityTerm": "PodTerm"},
    "PodTerm": {
        "topologyKey": TEXT,
        **_all_of("LabelSelector", "labelSelector namespaceSelector"),
        **_all_of("[text]", "namespaces matchLabelKeys mismatchLabelKeys"),
    },
    "LabelSelector": {"matchLabels": "{text}", "matchExpressions": "[Requirement]"},
    "Spread": {
        **_all_of(TEXT, "topologyKey whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy"),
        **_all_of(INT, "maxSkew minDomains"),
        "labelSelector": "LabelSelector",
        "matchLabelKeys": "[text]",
    },
}

# Kubernetes adds fields to these in most releases, so an unknown one may just be new.
GROWING = frozenset(("PodSpec", "Container"))

# Wrong indentation leaves these inside a part that we do not read, where they have no effect.
PLACEMENT_FIELDS = frozenset(("affinity", "nodeSelector", "priorityClassName", "tolerations"))

# What people bring along from other kinds.
FOREIGN_FIELDS = {
    "replicas": "a DaemonSet has no replicas; it runs one pod on each node that it selects",
    "strategy": "a DaemonSet calls this updateStrategy",
    "taints": "taints belong to nodes; a pod has spec.template.spec.tolerations",
}


_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    TEXT: (str,),
    BOOL: (bool,),
    INT: (int,),
    INT_OR_TEXT: (int, str),
    QUANTITY: (int, float, str),
}
# High enough to let the real `schedulingGroup` pass beside `schedulingGates`, and low enough to
# take `priorityClass` for `priorityClassName`.
_NEAR_MISS = 0.85


def check_shape(document: Document) -> None:
    _check(document.value, "DaemonSet", document, ())


def _check(value: Any, expected: str, document: Document, path: FieldPath) -> None:
    if value is None:
        return
    if expected == UNREAD:
        _refuse_misplaced_within(value, document, path)
    elif expected in _PYTHON_TYPES:
        _check_scalar(value, expected, document, path)
    elif expected.startswith("["):
        if not isinstance(value, list):
            raise wrong_type("a list", document, *path)
        for index, item in enumerate(value):
            _check(item, expected[1:-1], document, (*path, index))
    elif not isinstance(value, dict):
        raise wrong_type("a mapping", document, *path)
    elif expected.startswith("{"):
        for key, item in value.items():
            _refuse_misplaced(key, item, document, path)
            _check(item, expected[1:-1], document, (*path, key))
    else:
        _check_struct(value, expected, document, path)


def _check_scalar(value: Any, expected: str, document: Document, path: FieldPath) -> None:
    if type(value) not in _PYTHON_TYPES[expected]:
        raise wrong_type(expected, document, *path)
    if expected == QUANTITY:
        try:
            parse_quantity(value)
        except ValueError as error:
            raise document.error(shortened(str(error), 200), *path) from None


def _check_struct(value: dict[str, Any], struct: str, document: Document, path: FieldPath) -> None:
    fields = STRUCTS[struct]
    for key, item in value.items():
        if key in fields:
            _check(item, fields[key], document, (*path, key))
        elif cause := _why_unknown(key, struct, document, path):
            raise InputError(cause, document.locate(*path, key))
        else:
            _refuse_misplaced_within(item, document, (*path, key))


def _why_unknown(key: str, struct: str, document: Document, path: FieldPath) -> str | None:
    """None for a field that a newer Kubernetes may know."""
    fields = STRUCTS[struct]
    # A comma in an unquoted env value turns the rest of it into a key.
    is_secret = document.may_be_secret(*path) and path and not did_you_mean(key, fields)
    unknown = f"unknown field {'' if is_secret else shortened(key, 80) + ' '}{_inside(path)}"
    if key in FOREIGN_FIELDS:
        return f"{unknown}: {FOREIGN_FIELDS[key]}"
    if near := _near_miss(key, struct):
        return f"{unknown}; did you mean {near}?"
    if (misplaced := _misplaced(key, path)) or (struct in GROWING and key.isidentifier()):
        return misplaced
    return unknown + (did_you_mean(key, fields) or f"; the fields here are {', '.join(fields)}")


@lru_cache(maxsize=1024)
def _near_miss(key: str, struct: str) -> str | None:
    fields, letters = STRUCTS[struct], sorted(key.lower())
    swapped = (name for name in fields if sorted(name.lower()) == letters)
    return next(swapped, None) or most_similar(key, fields, at_least=_NEAR_MISS)


def _refuse_misplaced_within(value: Any, document: Document, path: FieldPath) -> None:
    if path[-1] != "managedFields":
        for key, item in members(value):
            _refuse_misplaced(key, item, document, path)
            _refuse_misplaced_within(item, document, (*path, key))


def _refuse_misplaced(key: str, value: Any, document: Document, path: FieldPath) -> None:
    is_users_own = path[-1] in (*TEXT_MAPS, "options") and not isinstance(value, dict | list)
    if key in PLACEMENT_FIELDS and not is_users_own:
        raise InputError(str(_misplaced(key, path)), document.locate(*path, key))


def _misplaced(key: str, path: FieldPath) -> str | None:
    """Says where the field belongs: of several places, the one nearest to where it is."""
    here = tuple(step for step in path if isinstance(step, str))
    homes = [home for home, struct in _PLACES if key in STRUCTS[struct]]
    if not homes:
        return None
    home = min(homes, key=lambda home: _distance(home, here))
    return f"{key} does not belong {_inside(path)}; it belongs {_inside(home)}"


def _places(struct: str, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    yield path, struct
    for name, field_type in STRUCTS[struct].items():
        if (inner := field_type.strip("[]")) in STRUCTS:
            yield from _places(inner, (*path, name))


_PLACES = tuple(_places("DaemonSet", ()))


def _distance(one: FieldPath, other: FieldPath) -> int:
    """How many steps up and down lead from one to the other."""
    shared = 0
    while shared < min(len(one), len(other)) and one[shared] == other[shared]:
        shared += 1
    return len(one) + len(other) - 2 * shared


def _inside(path: FieldPath) -> str:
    return f"under {dotted(path)}" if path else "at the top level"

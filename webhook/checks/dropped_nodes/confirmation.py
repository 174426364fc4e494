"""The value of the confirm-drop annotation that waives one change of one DaemonSet.

Users store these values, so every key below is frozen. A new recipe needs a new prefix.
"""

import hashlib
import json
from collections.abc import Iterable

from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import Requirement
from webhook.kube.pod import PodSpec
from webhook.kube.tolerations import Toleration


def confirmation(old: DaemonSet, new: DaemonSet) -> str:
    """The nodes are no part of it, so that it can be set beforehand."""
    change = [
        new.namespace,
        new.name,
        *([_placement(pod), _sizes(pod)] for pod in (old.pod, new.pod)),
    ]
    text = json.dumps(change, sort_keys=True, separators=(",", ":"))
    return "v1-" + hashlib.sha256(text.encode()).hexdigest()[:12]


def _placement(pod: PodSpec) -> dict[str, object]:
    terms = [
        _filled(
            match_expressions=_requirements(term.match_expressions),
            match_fields=_requirements(term.match_fields),
        )
        for term in pod.required_terms or ()
    ]
    return _filled(
        nodeName=pod.node_name,
        nodeSelector=pod.node_selector,
        terms=terms,
        tolerations=[_toleration(toleration) for toleration in pod.tolerations],
        hostNetwork=pod.host_network,
        os=pod.os_name,
        schedulingGates=[gate.name for gate in pod.scheduling_gates],
        runtimeClassName=pod.runtime_class_name,
        schedulerName=pod.foreign_scheduler and pod.scheduler_name,
    )


def _sizes(pod: PodSpec) -> list[dict[str, int]]:
    """Requests can cost nodes too. Without them, one waiver would do for every later increase."""
    resources = [
        pod.resources,
        *(container.resources for container in pod.init_containers + pod.containers),
    ]
    return [size for given in resources if given and (size := given.limits | given.requests)]


def _requirements(requirements: Iterable[Requirement]) -> list[dict[str, object]]:
    return [
        {
            "key": requirement.key,
            "operator": requirement.operator,
            **_filled(values=requirement.values),
        }
        for requirement in requirements
    ]


def _toleration(item: Toleration) -> dict[str, object]:
    fields = _filled(key=item.key, operator=item.operator, value=item.value, effect=item.effect)
    seconds = item.toleration_seconds
    return fields if seconds is None else fields | {"toleration_seconds": seconds}


def _filled(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}

"""The value of the confirm-drop annotation that waives one change of one DaemonSet."""

import hashlib
import json

from webhook.kube.daemonset import DaemonSet


def confirmation(old: DaemonSet, new: DaemonSet) -> str:
    """Never over nodes, so that it can be set beforehand. A new recipe needs a new prefix."""
    change = [new.namespace, new.name, _deciding_fields(old), _deciding_fields(new)]
    text = json.dumps(change, sort_keys=True, separators=(",", ":"))
    return "v1-" + hashlib.sha256(text.encode()).hexdigest()[:12]


def _deciding_fields(daemon_set: DaemonSet) -> list[object]:
    """Requests can cost nodes too. Without them, one waiver would do for every later increase."""
    pod = daemon_set.pod
    resources = [pod.resources, *(each.resources for each in pod.init_containers + pod.containers)]
    sizes = [each.limits | each.requests for each in resources if each]
    return [pod.placement_fields(), [size for size in sizes if size]]

"""How much of a raw DaemonSet the engine would have to read, measured before it is modelled."""

from functools import cache
from typing import Any

from pydantic import AliasPath

from webhook.common.deep_json import holds_more_than
from webhook.kube.daemonset import judged_annotations
from webhook.kube.model import KubeModel
from webhook.kube.pod import Container, PodSpec
from webhook.kube.raw import field_at

# Real templates have about a hundred. Each costs the server memory, and time in others' reviews.
MAX_JUDGED_VALUES = 10_000


def judged_part(daemon_set: object) -> dict[str, Any]:
    """The fields that the engine reads, so no images, arguments or variables."""
    template = field_at(daemon_set, "spec", "template")
    part = _fields_of(PodSpec, field_at(template, "spec"))
    for key in ("containers", "initContainers"):
        if isinstance(part.get(key), list):
            part[key] = [_fields_of(Container, container) for container in part[key]]
    if isinstance(annotations := field_at(template, "metadata", "annotations"), dict):
        part |= {"annotations": kept} if (kept := judged_annotations(annotations)) else {}
    return part | {
        "labels": field_at(template, "metadata", "labels"),
        "ownLabels": field_at(daemon_set, "metadata", "labels"),
        "selector": field_at(daemon_set, "spec", "selector"),
    }


def too_large(daemon_set: object) -> bool:
    return holds_more_than(MAX_JUDGED_VALUES, judged_part(daemon_set))


def _fields_of(model: type[KubeModel], raw: object) -> dict[str, Any]:
    keys = _keys_read_by(model)
    return {key: raw[key] for key in keys if key in raw} if isinstance(raw, dict) else {}


@cache
def _keys_read_by(model: type[KubeModel]) -> tuple[str, ...]:
    aliases = (field.validation_alias or name for name, field in model.model_fields.items())
    return tuple(str(alias.path[0] if isinstance(alias, AliasPath) else alias) for alias in aliases)

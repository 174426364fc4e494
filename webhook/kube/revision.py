"""Digests that say whether a DaemonSet changed, and keep no env value, argument or annotation."""

import hashlib
import json
from typing import NamedTuple

from webhook.kube.raw import Json, field_at

# `kubectl rollout restart` sets it, and applying a manifest that lacks it leaves it there.
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

GENERATION_ANNOTATION = "deprecated.daemonset.template.generation"
# They change with every apply, and no policy names them.
_BOOKKEEPING = (GENERATION_ANNOTATION, "kubectl.kubernetes.io/last-applied-configuration")


class Revision(NamedTuple):
    """Snapshots store these, so the way that they are computed is part of that format."""

    spec: str
    template: str
    restart: str = ""

    @classmethod
    def of(cls, stored_spec: Json) -> "Revision":
        """Takes the result of `defaults.stored_spec`."""
        restart = field_at(stored_spec, "template", "metadata", "annotations", _RESTARTED_AT)
        spec = stored_spec if restart is None else _never_restarted(stored_spec)
        return cls(_digest(spec), _digest(spec.get("template")), str(restart or ""))

    def changes_spec_of(self, old: "Revision") -> bool:
        return self.spec != old.spec or self.changes_template_of(old)

    def changes_template_of(self, old: "Revision") -> bool:
        return self.template != old.template or self.restart not in ("", old.restart)


def _never_restarted(spec: Json) -> Json:
    metadata = dict(spec["template"]["metadata"])
    annotations = metadata.pop("annotations")
    if others := {key: value for key, value in annotations.items() if key != _RESTARTED_AT}:
        metadata["annotations"] = others
    return spec | {"template": spec["template"] | {"metadata": metadata}}


def _digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def digests_of(annotations: object) -> dict[str, str]:
    """An empty annotation counts as absent."""
    if not isinstance(annotations, dict):
        return {}
    return {
        key: hashlib.sha256(str(value).encode(errors="replace")).hexdigest()[:8]
        for key, value in annotations.items()
        if value and key not in _BOOKKEEPING
    }


def altered_annotations(new: dict[str, str], old: dict[str, str]) -> list[str]:
    """Given digests: the keys that are set or altered."""
    return [key for key, digest in new.items() if digest != old.get(key)]

"""Digests that say whether a DaemonSet changed, without keeping its env values or arguments."""

import hashlib
import json
from typing import Any, NamedTuple


class Revision(NamedTuple):
    """Snapshots store these, so the way that they are computed is part of that format."""

    spec: str
    template: str

    @classmethod
    def of(cls, stored_spec: dict[str, Any]) -> "Revision":
        """Takes the result of `defaults.stored_spec`."""
        return cls(_digest(stored_spec), _digest(stored_spec.get("template")))


def _digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]

"""Digests of an object's annotations: enough to see that one was altered, and no value is kept."""

import hashlib

GENERATION_ANNOTATION = "deprecated.daemonset.template.generation"
# They change with every apply, and no policy names them.
_BOOKKEEPING = (GENERATION_ANNOTATION, "kubectl.kubernetes.io/last-applied-configuration")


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

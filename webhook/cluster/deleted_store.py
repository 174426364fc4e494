"""The ConfigMap in which the replicas remember deleted DaemonSets, so that they can be restored.

Each key is a namespace, and its value is JSON: {"version": 1, "deleted": [ENTRY, ...]}, oldest
first. A value of another version is left alone, since a newer replica may have written it.
"""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from http import HTTPStatus
from operator import attrgetter
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, BaseModel, Field

from webhook.cluster.api import Api, ignoring
from webhook.cluster.api_object import ApiObject, namespaced_path
from webhook.inputs.snapshots.items import raw_object
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key

FORMAT_VERSION = 1
KEPT_FOR = timedelta(days=7)
# An entry has one or two KiB. A ConfigMap holds 1 MiB.
MOST_BYTES_PER_NAMESPACE = 32 * 2**10
MOST_BYTES = 900 * 2**10


class Deleted(NamedTuple):
    daemon_set: DaemonSet
    at: datetime


class _Entry(BaseModel):
    at: AwareDatetime
    daemon_set: DaemonSet = Field(alias="daemonSet")
    annotation_digests: dict[str, str] = Field(alias="annotationDigests")


class _Value(BaseModel):
    version: Literal[1]
    deleted: list[_Entry]


def decoded(value: str) -> list[Deleted]:
    """A damaged value holds none."""
    try:
        entries = _Value.model_validate(json.loads(value)).deleted
    except ValueError:
        return []
    return [
        Deleted(
            entry.daemon_set.model_copy(update={"annotation_digests": entry.annotation_digests}),
            entry.at,
        )
        for entry in entries
    ]


def encoded(deletions: Iterable[Deleted]) -> str:
    entries = [
        {
            "at": f"{at:%Y-%m-%dT%H:%M:%SZ}",
            "daemonSet": raw_object(daemon_set.model_copy(update={"status": None})),
            "annotationDigests": daemon_set.annotation_digests,
        }
        for daemon_set, at in deletions
    ]
    return json.dumps({"version": FORMAT_VERSION, "deleted": entries}, separators=(",", ":"))


def bounded(by_namespace: dict[str, list[Deleted]]) -> dict[str, str]:
    """The namespace that takes the most room loses its oldest, so no tenant can flush another."""
    # One that is too large by itself must not push out the others first.
    kept = {
        namespace: [one for one in deletions if len(encoded([one])) <= MOST_BYTES_PER_NAMESPACE]
        for namespace, deletions in by_namespace.items()
    }
    values = {namespace: encoded(deletions) for namespace, deletions in kept.items() if deletions}
    while values:
        largest = max(values, key=lambda namespace: len(values[namespace]))
        total = sum(len(namespace) + len(value) for namespace, value in values.items())
        if len(values[largest]) <= MOST_BYTES_PER_NAMESPACE and total <= MOST_BYTES:
            break
        del kept[largest][0], values[largest]
        if kept[largest]:
            values[largest] = encoded(kept[largest])
    return values


class DeletedStore:
    """Any thread may call `find`, which makes no call. One thread calls the rest."""

    def __init__(self, api: Api, namespace: str, name: str) -> None:
        collection = namespaced_path("api/v1", namespace, "configmaps")
        self._config_map = ApiObject(api, collection, name).follow()

    def find(self, key: Key, now: datetime) -> Deleted | None:
        value = ((self._config_map.current or {}).get("data") or {}).get(key[0])
        fresh = (deleted for deleted in decoded(value or "") if now - deleted.at < KEPT_FOR)
        return next((deleted for deleted in fresh if deleted.daemon_set.key == key), None)

    def update(self, news: dict[Key, Deleted | None], now: datetime) -> bool:
        """None forgets a DaemonSet. False if another replica wrote first. Raises ApiError."""
        stored = self._config_map.read()
        data: dict[str, str] = stored.get("data") or {}
        ours = {namespace: value for namespace, value in data.items() if not _is_newer(value)}
        entries = {found.daemon_set.key: found for text in ours.values() for found in decoded(text)}
        by_namespace: dict[str, list[Deleted]] = {}
        for deleted in sorted(filter(None, (entries | news).values()), key=attrgetter("at")):
            namespace = deleted.daemon_set.namespace
            if now - deleted.at < KEPT_FOR and (namespace in ours or namespace not in data):
                by_namespace.setdefault(namespace, []).append(deleted)
        if (wanted := bounded(by_namespace)) == ours:
            return True
        with ignoring(HTTPStatus.CONFLICT):
            version = stored["metadata"]["resourceVersion"]
            self._config_map.patch(version, {"data": dict.fromkeys(ours) | wanted})
            return True
        return False


def _is_newer(value: str) -> bool:
    try:
        return bool(json.loads(value)["version"] > FORMAT_VERSION)
    except (ValueError, LookupError, TypeError):
        return False

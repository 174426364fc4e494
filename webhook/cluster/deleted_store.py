"""The ConfigMap in which the replicas remember deleted DaemonSets, so that they can be restored.

Each key is a namespace, and its value is JSON: {"version": 1, "deleted": [ENTRY, ...]}, oldest
first. A value of another version is left alone, since a newer replica may have written it.
"""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Literal, NamedTuple
from urllib.parse import quote

from pydantic import AwareDatetime, BaseModel, Field

from webhook.cluster.api import Api, ApiError
from webhook.cluster.object_watch import ObjectWatch
from webhook.inputs.snapshots.items import raw_object
from webhook.kube.daemonset import DaemonSet
from webhook.kube.kinds import Key
from webhook.kube.raw import Json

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
    kept = {
        namespace: list(deletions) for namespace, deletions in by_namespace.items() if deletions
    }
    values = {namespace: encoded(deletions) for namespace, deletions in kept.items()}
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
        self._api = api
        collection = f"/api/v1/namespaces/{quote(namespace, safe='')}/configmaps"
        self._path = f"{collection}/{quote(name, safe='')}"
        self._watch = ObjectWatch(api, collection, name).start()

    def find(self, key: Key, now: datetime) -> Deleted | None:
        value = ((self._watch.current or {}).get("data") or {}).get(key[0])
        fresh = (deleted for deleted in decoded(value or "") if now - deleted.at < KEPT_FOR)
        return next((deleted for deleted in fresh if deleted.daemon_set.key == key), None)

    def update(self, news: dict[Key, Deleted | None], now: datetime) -> bool:
        """None forgets a DaemonSet. False if another replica wrote first. Raises ApiError."""
        stored = self._api.request("GET", self._path)
        data: dict[str, str] = stored.get("data") or {}
        ours = {namespace: value for namespace, value in data.items() if not _is_newer(value)}
        entries = {found.daemon_set.key: found for text in ours.values() for found in decoded(text)}
        for key, deleted in news.items():
            earlier = entries.pop(key, None)
            is_known = earlier and deleted and earlier.daemon_set.uid == deleted.daemon_set.uid
            if latest := earlier if is_known else deleted:
                entries[key] = latest
        by_namespace: dict[str, list[Deleted]] = {}
        for deleted in sorted(entries.values(), key=lambda deleted: deleted.at):
            namespace = deleted.daemon_set.namespace
            if now - deleted.at < KEPT_FOR and (namespace in ours or namespace not in data):
                by_namespace.setdefault(namespace, []).append(deleted)
        wanted = bounded(by_namespace)
        return wanted == ours or self._patch(stored, dict.fromkeys(ours) | wanted)

    def _patch(self, stored: Json, data: Json) -> bool:
        patch = {
            "metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]},
            "data": data,
        }
        try:
            self._api.request(
                "PATCH", self._path, patch, content_type="application/merge-patch+json"
            )
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            return False
        return True


def _is_newer(value: str) -> bool:
    try:
        return bool(json.loads(value)["version"] > FORMAT_VERSION)
    except (ValueError, LookupError, TypeError):
        return False

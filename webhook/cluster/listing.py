"""A cluster's state, listed once from its API server."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from webhook.cluster.api import Api, ApiError, NotInstalledError, key_of
from webhook.inputs.files.documents import Document
from webhook.inputs.snapshots.state import State, StateBuilder
from webhook.kube import kinds
from webhook.kube.kinds import Kind

# Told of a kind, and how many of it have been read so far.
Progress = Callable[[Kind, int], None]

_REPORT_EVERY = 100
_WITHOUT_NODES = (
    "give --snapshot, or get the webhook's verdict with `kubectl apply --dry-run=server`"
)


def read_live(
    api: Api,
    *,
    pods: bool,
    events: bool = False,
    progress: Progress = lambda _kind, _count: None,
) -> State:
    """Nodes are needed. Any other kind that we may not list is recorded as unreadable."""
    builder = StateBuilder()
    builder.taken_at = datetime.now(UTC)
    on_request = {kinds.POD: pods, kinds.EVENT: events}
    for kind in (kind for kind in kinds.ALL if on_request.get(kind, True)):
        try:
            with suppress(NotInstalledError):
                _list(api, kind, builder, progress)
            builder.listed.add(kind)
        except ApiError as error:
            is_forbidden = error.status == HTTPStatus.FORBIDDEN
            if kind is kinds.NODE and is_forbidden:
                raise ApiError(error.status, f"{error.message}; {_WITHOUT_NODES}") from None
            if kind is kinds.NODE or not (kind.optional or is_forbidden):
                raise
            builder.unreadable[kind] = error.message
    return builder.build()


def _list(api: Api, kind: Kind, builder: StateBuilder, progress: Progress) -> None:
    count = 0
    progress(kind, count)
    for count, raw in enumerate(api.list(kind), 1):
        name = "/".join(key_of(raw)).lstrip("/")
        builder.add(kind, Document(raw, f"{kind.name} {name}"))
        if count % _REPORT_EVERY == 0:
            progress(kind, count)
    progress(kind, count)

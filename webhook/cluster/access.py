"""What a user may do, by a SubjectAccessReview."""

import hashlib
import json
import logging
import math
import time
from threading import Lock, Thread

from webhook.cluster.api import Api, ApiError
from webhook.kube.raw import Json, field_at

log = logging.getLogger(__name__)

REMEMBERED_SECONDS = 30
# An older answer still serves while it is renewed, so a steady client never waits for the call.
RENEWAL_SECONDS = 20
MOST_REMEMBERED = 1000
MOST_AT_ONCE = 8


def may(api: Api, user_info: Json, resource_attributes: Json) -> bool:
    spec = {
        "user": user_info.get("username"),
        **{field: user_info.get(field) for field in ("uid", "groups", "extra")},
        "resourceAttributes": resource_attributes,
    }
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
    answer = api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return field_at(answer, "status", "allowed") is True


class NodeAccess:
    """Who may list nodes. Threads may share it. A failed or late answer counts as a no."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._answers: dict[bytes, tuple[float, bool]] = {}  # each with when it was asked for
        self._asking: dict[bytes, Thread] = {}
        self._lock = Lock()
        self._logged_statuses: set[int] = set()

    def is_known_to_be_allowed(self, user_info: Json) -> bool:
        """This makes no call, and is False once the answer is due for renewal."""
        return self._answer(_key_of(user_info), RENEWAL_SECONDS) is True

    def is_allowed(self, user_info: Json, wait_seconds: float) -> bool:
        key = _key_of(user_info)
        with self._lock:
            asking, is_due = self._asking.get(key), self._answer(key, RENEWAL_SECONDS) is None
            if is_due and not asking and len(self._asking) < MOST_AT_ONCE:
                asking = Thread(target=self._ask, args=[key, user_info], daemon=True)
                asking.start()
                self._asking[key] = asking
        if asking and self._answer(key, REMEMBERED_SECONDS) is None:
            asking.join(wait_seconds)
        return self._answer(key, REMEMBERED_SECONDS) is True

    def _answer(self, key: bytes, younger_than: float) -> bool | None:
        asked_at, allowed = self._answers.get(key, (-math.inf, False))
        return allowed if time.monotonic() - asked_at < younger_than else None

    def _ask(self, key: bytes, user_info: Json) -> None:
        asked_at, allowed = time.monotonic(), False
        try:
            allowed = may(self._api, user_info, {"verb": "list", "resource": "nodes"})
        except ApiError as error:
            if error.status not in self._logged_statuses:
                self._logged_statuses.add(error.status)
                log.warning("cannot ask who may list nodes, so their names stay hidden: %s", error)
        finally:
            with self._lock:
                self._answers[key] = asked_at, allowed
                del self._asking[key]
                if len(self._answers) > MOST_REMEMBERED:
                    del self._answers[next(iter(self._answers))]


def _key_of(user_info: Json) -> bytes:
    """An authorizer may go by any part of it, and a caller may make it any size."""
    return hashlib.sha256(json.dumps(user_info).encode()).digest()

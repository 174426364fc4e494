"""Whether a user may list nodes, by a cached SubjectAccessReview."""

import json
import logging
import time
from concurrent.futures import Future
from threading import BoundedSemaphore, Lock, Thread

from webhook.cluster.api import Api, ApiError
from webhook.kube.raw import Json, field_at

log = logging.getLogger(__name__)

REMEMBERED_SECONDS = 30
MOST_REMEMBERED = 1000
MOST_AT_ONCE = 8
_PATH = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


class NodeAccess:
    """Threads may share it. A failure, or an answer that comes too late, counts as a no."""

    def __init__(self, api: Api) -> None:
        self._api = api
        # By the whole userInfo, since an authorizer may go by any part of it. Oldest first.
        self._answers: dict[str, tuple[float, Future[bool]]] = {}
        self._lock = Lock()
        self._asking = BoundedSemaphore(MOST_AT_ONCE)
        self._logged_statuses: set[int] = set()

    def is_known_to_be_allowed(self, user_info: Json) -> bool:
        """This makes no call."""
        answer = self._remembered(json.dumps(user_info))
        return answer is not None and answer.done() and answer.result()

    def is_allowed(self, user_info: Json, wait_seconds: float) -> bool:
        key = json.dumps(user_info)
        with self._lock:
            if (answer := self._remembered(key)) is None:
                if not self._asking.acquire(blocking=False):
                    return False
                answer = Future()
                self._answers.pop(key, None)
                self._answers[key] = time.monotonic(), answer
                if len(self._answers) > MOST_REMEMBERED:
                    del self._answers[next(iter(self._answers))]
                Thread(target=self._ask, args=[user_info, answer], daemon=True).start()
        try:
            return answer.result(wait_seconds)
        except TimeoutError:
            return False

    def _remembered(self, key: str) -> Future[bool] | None:
        asked_at, answer = self._answers.get(key, (0, None))
        return answer if time.monotonic() - asked_at < REMEMBERED_SECONDS else None

    def _ask(self, user_info: Json, answer: Future[bool]) -> None:
        spec = {
            "user": user_info.get("username"),
            **{field: user_info.get(field) for field in ("uid", "groups", "extra")},
            "resourceAttributes": {"verb": "list", "resource": "nodes"},
        }
        body = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": spec,
        }
        allowed = False
        try:
            allowed = field_at(self._api.request("POST", _PATH, body), "status", "allowed") is True
        except ApiError as error:
            if error.status not in self._logged_statuses:
                self._logged_statuses.add(error.status)
                log.warning("cannot ask who may list nodes, so their names stay hidden: %s", error)
        finally:
            answer.set_result(allowed)
            self._asking.release()

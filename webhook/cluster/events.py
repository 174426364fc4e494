"""Events on a DaemonSet, with no permission but `create` and no state to share.

A warning's name comes from the DaemonSet and from what is wrong, so a second replica's copy is
refused as a duplicate. Events cannot be withdrawn, so a second Event says when a warning ends.
The pair then stands for one episode, and the same violation gets the next number if it returns.
A dry run that is refused as a duplicate tells which of these Events exist.
"""

import hashlib
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

from webhook.cluster.api import Api, ignoring
from webhook.cluster.api_object import namespaced_path
from webhook.common.rate_limit import RateLimiter
from webhook.common.text import shortened

WARNING_REASON = "PolicyViolation"
CLEARED_REASON = "PolicyViolationCleared"
# How often one warning may return. The last is never cleared, so flapping leaves a warning.
EPISODES = 4
# Calls to the API server. A new warning takes nine, and a standing one two at each renewal.
PER_SECOND, BURST = 10, 100

_LONGEST_MESSAGE = 1024
_LONGEST_PREFIX = 200


class Subject(NamedTuple):
    """The DaemonSet that an Event is about."""

    namespace: str
    name: str
    uid: str

    def event_name(self, topic: str) -> str:
        digest = hashlib.sha256(f"{self.uid}\n{topic}".encode()).hexdigest()[:12]
        return f"{self.name[:_LONGEST_PREFIX].rstrip('.-')}.daemonguard-{digest}"


class EventClient:
    """Creates Events at a limited rate, in which dry runs count too. For one thread."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._limiter = RateLimiter(PER_SECOND, BURST)

    def create(
        self,
        subject: Subject,
        name: str,
        content: tuple[str, str, str],
        *,
        seen: tuple[datetime, datetime, int] | None = None,
        dry_run: bool = False,
    ) -> bool:
        """False if it was there already. Raises ApiError.

        `content` is the type, reason and message. `seen` is when it first and last happened, and
        how often; by default once, now.
        """
        self._limiter.wait()
        severity, reason, message = content
        first, last, count = seen or (now := datetime.now(UTC), now, 1)
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": subject.namespace},
            "involvedObject": {"apiVersion": "apps/v1", "kind": "DaemonSet", **subject._asdict()},
            "type": severity,
            "reason": reason,
            "message": shortened(message, _LONGEST_MESSAGE),
            "source": {"component": "daemonguard"},
            "firstTimestamp": f"{first:%Y-%m-%dT%H:%M:%SZ}",
            "lastTimestamp": f"{last:%Y-%m-%dT%H:%M:%SZ}",
            "count": count,
        }
        path = namespaced_path("api/v1", subject.namespace, "events")
        with ignoring(HTTPStatus.CONFLICT):
            self._api.request("POST", path, event, query={"dryRun": "All"} if dry_run else None)
            return True
        return False


class WarningEvent:
    """One set of violations by one DaemonSet. Its methods raise ApiError."""

    def __init__(self, client: EventClient, subject: Subject, violation: str) -> None:
        self._client = client
        self._subject = subject
        self._prefix = subject.event_name(violation)

    def show(self, message: str) -> None:
        """Writes it unless it is there. Call it again and again: Events expire."""
        unused = []
        for episode in range(EPISODES):
            if self._exists(self._cleared_name(episode)):
                continue
            if self._exists(self._warning_name(episode)):
                return
            unused.append(episode)
        if unused:
            content = "Warning", WARNING_REASON, message
            self._client.create(self._subject, self._warning_name(unused[0]), content)

    def end(self, message: str) -> None:
        content = "Normal", CLEARED_REASON, message
        for episode in range(EPISODES - 1):
            if self._exists(self._warning_name(episode)):
                self._client.create(self._subject, self._cleared_name(episode), content)

    def _warning_name(self, episode: int) -> str:
        return f"{self._prefix}-{episode}"

    def _cleared_name(self, episode: int) -> str:
        return f"{self._prefix}-{episode}-cleared"

    def _exists(self, name: str) -> bool:
        content = "Normal", CLEARED_REASON, ""
        return not self._client.create(self._subject, name, content, dry_run=True)

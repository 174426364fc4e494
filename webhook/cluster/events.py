"""Warnings on a DaemonSet, as Events, with no permission but `create` and no state to share.

A warning's name comes from the DaemonSet and from what is wrong, so a second replica's copy is
refused as a duplicate. Events cannot be withdrawn, so a second Event says when a warning ends.
The pair then stands for one episode, and the same violation gets the next number if it returns.
A dry run that is refused as a duplicate tells which of these Events exist.
"""

import hashlib
from datetime import UTC, datetime
from http import HTTPStatus

from webhook.cluster.api import Api, ApiError
from webhook.common.text import shortened
from webhook.kube.daemonset import DaemonSet

WARNING_REASON = "PolicyViolation"
CLEARED_REASON = "PolicyViolationCleared"
# How often one warning may return. The last is never cleared, so flapping leaves a warning.
EPISODES = 4

_LONGEST_MESSAGE = 1024
_LONGEST_PREFIX = 200


class WarningEvent:
    """One set of violations by one DaemonSet. Its methods raise ApiError."""

    def __init__(self, api: Api, daemon_set: DaemonSet, violation: str) -> None:
        self._api = api
        self._daemon_set = daemon_set
        digest = hashlib.sha256(f"{daemon_set.uid}\n{violation}".encode()).hexdigest()[:12]
        self._prefix = f"{daemon_set.name[:_LONGEST_PREFIX].rstrip('.-')}.daemonguard-{digest}"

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
            self._create(self._warning_name(unused[0]), "Warning", WARNING_REASON, message)

    def end(self, message: str) -> None:
        for episode in range(EPISODES - 1):
            if self._exists(self._warning_name(episode)):
                self._create(self._cleared_name(episode), "Normal", CLEARED_REASON, message)

    def _warning_name(self, episode: int) -> str:
        return f"{self._prefix}-{episode}"

    def _cleared_name(self, episode: int) -> str:
        return f"{self._prefix}-{episode}-cleared"

    def _exists(self, name: str) -> bool:
        return not self._create(name, "Normal", CLEARED_REASON, "", dry_run=True)

    def _create(
        self, name: str, severity: str, reason: str, message: str, *, dry_run: bool = False
    ) -> bool:
        """False if it was there already."""
        daemon_set, now = self._daemon_set, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": daemon_set.namespace},
            "involvedObject": {
                "apiVersion": "apps/v1",
                "kind": "DaemonSet",
                "namespace": daemon_set.namespace,
                "name": daemon_set.name,
                "uid": daemon_set.uid,
            },
            "type": severity,
            "reason": reason,
            "message": shortened(message, _LONGEST_MESSAGE),
            "source": {"component": "daemonguard"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        path = f"/api/v1/namespaces/{daemon_set.namespace}/events"
        try:
            self._api.request("POST", path, event, query={"dryRun": "All"} if dry_run else None)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            return False
        return True

"""The policy, read again while the server runs. A bad new version keeps the last good one."""

import logging
from collections.abc import Callable
from pathlib import Path

from webhook.common.errors import InputError
from webhook.common.text import counted
from webhook.policy.loading import load_policy, policy_files
from webhook.policy.policy import Policy

log = logging.getLogger(__name__)


def _loaded(path: Path) -> Policy:
    policy = load_policy(path)
    for warning in policy.warnings:
        log.warning("%s", warning)
    return policy


class PolicyFiles:
    """Compares contents, since a ConfigMap changes by a swap of symlinks that no watch follows."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tried = self._seen = self._contents()
        self.policy = _loaded(path)
        self.failure: InputError | None = None
        self._subscribers: list[Callable[[], None]] = []

    def subscribe(self, on_change: Callable[[], None]) -> None:
        """Calls back after each new `policy`, on the reloading thread."""
        self._subscribers.append(on_change)

    def reload(self) -> None:
        """Raises InputError for as long as the files are bad."""
        contents, seen_before = self._contents(), self._seen
        self._seen = contents
        # Half of a file can be a valid policy, so a change must hold still for one round.
        if contents == seen_before and contents != self._tried:
            self._load(contents)
        if self.failure:
            raise self.failure.with_traceback(None)

    def _load(self, contents: dict[Path, bytes]) -> None:
        try:
            policy = _loaded(self._path)
        except InputError as error:
            self._tried, self.failure = contents, error
            return
        if self._contents() != contents:
            return  # swapped again while we read: this may be a mix of two versions
        self.policy, self._tried, self.failure = policy, contents, None
        log.info("reloaded the policy: %s", counted(len(policy.rules), "rule"))
        for on_change in self._subscribers:
            on_change()

    def _contents(self) -> dict[Path, bytes]:
        try:
            return {file: file.read_bytes() for file in policy_files(self._path)}
        except (InputError, OSError):
            return {}  # Loading will say what is wrong.

"""Things that are read again while the server runs. A bad new version keeps the last good one."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from threading import Thread

from webhook.kube.errors import InputError
from webhook.kube.text import counted
from webhook.policy.loading import load_policy, policy_files

log = logging.getLogger(__name__)


class Chore:
    """A step that is run again and again. Each new way in which it fails is logged once."""

    def __init__(self, goal: str, step: Callable[[], object]) -> None:
        self.last_error = ""
        self._goal = goal
        self._step = step

    def run_once(self) -> None:
        try:
            self._step()
        except Exception as error:
            expected = isinstance(error, InputError)
            cause = str(error) if expected else repr(error)
            if cause != self.last_error:
                log.error("cannot %s: %s", self._goal, cause, exc_info=not expected)
            self.last_error = cause
        else:
            if self.last_error:
                log.info("can %s again", self._goal)
            self.last_error = ""


def repeat(seconds: float, *chores: Chore) -> None:
    """Runs the chores in turn on a new thread, for as long as the process lives."""

    def for_ever() -> None:
        while True:
            time.sleep(seconds)
            for chore in chores:
                chore.run_once()

    Thread(target=for_ever, name="chores", daemon=True).start()


class PolicyFiles:
    """Compares contents, since a ConfigMap changes by a swap of symlinks that no watch follows."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tried = self._seen = self._contents()
        self.policy = load_policy(path)
        self._failure: InputError | None = None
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
        if self._failure:
            raise self._failure.with_traceback(None)

    def _load(self, contents: dict[Path, bytes]) -> None:
        try:
            policy = load_policy(self._path)
        except InputError as error:
            self._tried, self._failure = contents, error
            return
        if self._contents() != contents:
            return  # swapped again while we read: this may be a mix of two versions
        self.policy, self._tried, self._failure = policy, contents, None
        log.info("reloaded the policy: %s", counted(len(policy.rules), "rule"))
        for on_change in self._subscribers:
            on_change()

    def _contents(self) -> dict[Path, bytes]:
        try:
            return {file: file.read_bytes() for file in policy_files(self._path)}
        except (InputError, OSError):
            return {}  # Loading will say what is wrong.

"""The policy, read again while the server runs. A bad new version keeps the last good one."""

import logging
import marshal
from collections.abc import Callable
from pathlib import Path

from webhook.common.errors import InputError, Location
from webhook.common.text import counted
from webhook.inputs.files.documents import parse_documents
from webhook.policy.loading import load_policy, policy_files, policy_from
from webhook.policy.policy import Policy
from webhook.server.http.master import SharedBytes

log = logging.getLogger(__name__)

Contents = dict[str, bytes]  # by the path of each file


class PolicyFiles:
    """Compares contents, since a ConfigMap changes by a swap of symlinks that no watch follows.

    `last_good` hands the files of the policy in use to a worker that replaces this one.
    """

    def __init__(self, path: Path, last_good: SharedBytes | None = None) -> None:
        self._path = path
        self._last_good = last_good or SharedBytes()
        self._subscribers: list[Callable[[], None]] = []
        self._in_use: Contents = {}
        self._tried: Contents | None = None
        self._seen = self._contents()
        self.failure: InputError | None = None
        if inherited := self._last_good.load():
            self._use(self._policy_in(contents := marshal.loads(inherited)), contents)
        else:
            self._use(load_policy(path), self._seen)

    def subscribe(self, on_change: Callable[[], None]) -> None:
        """Calls back after each new `policy`, on the reloading thread."""
        self._subscribers.append(on_change)

    def force_reload(self) -> None:
        """Makes the next `reload` load the files even if they have not changed."""
        self._tried = None

    def reload(self) -> None:
        """Raises InputError for as long as the files are bad."""
        contents, seen_before = self._contents(), self._seen
        self._seen = contents
        # Half of a file can be a valid policy, so a change must hold still for one round.
        if contents == seen_before and contents != self._tried:
            self._load(contents)
        if self.failure:
            raise self.failure.with_traceback(None)

    def _load(self, contents: Contents) -> None:
        try:
            self._refuse_emptied_files(contents)
            policy = load_policy(self._path)
        except InputError as error:
            self._tried, self.failure = contents, error
            return
        if self._contents() != contents:
            return  # swapped again while we read: this may be a mix of two versions
        kept = {rule.name for rule in policy.rules}
        removed = [rule for rule in self.policy.rules if rule.name not in kept]
        self._use(policy, contents)
        log.info("reloaded the policy: %s", counted(len(policy.rules), "rule"))
        for rule in removed:
            log.warning("the reload removed the rule %s, which was at %s", rule.name, rule.location)
        for on_change in self._subscribers:
            on_change()

    def _use(self, policy: Policy, contents: Contents) -> None:
        for warning in policy.warnings:
            log.warning("%s", warning)
        self._last_good.store(marshal.dumps(contents))
        self.policy, self._in_use, self._tried, self.failure = policy, contents, contents, None

    def _refuse_emptied_files(self, contents: Contents) -> None:
        for file, content in contents.items():
            if not content and self._in_use.get(file):
                raise InputError(
                    "this file is now empty, as after an interrupted write; "
                    "to remove its rules, delete it or leave a comment in it",
                    Location(file),
                )

    def _policy_in(self, contents: Contents) -> Policy:
        documents = [
            each for file, data in contents.items() for each in parse_documents(data, file)
        ]
        return policy_from(documents, Location(str(self._path)))

    def _contents(self) -> Contents:
        try:
            return {str(file): file.read_bytes() for file in policy_files(self._path)}
        except (InputError, OSError):
            return {}  # Loading will say what is wrong.

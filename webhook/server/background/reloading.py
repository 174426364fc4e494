"""The policy, read again while the server runs. A bad new version keeps the last good one."""

import logging
import marshal
from collections.abc import Callable
from pathlib import Path

from webhook.common.errors import InputError
from webhook.common.text import counted
from webhook.inputs.files.disk import STDIN
from webhook.policy.loading import Contents, policy_in, read_policy_files
from webhook.policy.policy import Policy
from webhook.policy.scopes import scope_notes, scope_warnings
from webhook.server.http.runner import SharedBytes

log = logging.getLogger(__name__)


class PolicyFiles:
    """Compares contents, since a ConfigMap changes by a swap of symlinks that no watch follows.

    `last_good` hands the files of the policy in use to a worker that replaces this one.
    """

    def __init__(self, *paths: Path, last_good: SharedBytes | None = None) -> None:
        self._paths = paths
        self._last_good = last_good or SharedBytes()
        self._subscribers: list[Callable[[], None]] = []
        self._tried: Contents | None = None
        self._seen = self._contents()
        self.policy: Policy
        self.failure: InputError | None = None
        inherited = self._last_good.load()
        contents = (
            marshal.loads(inherited) if inherited else self._seen or read_policy_files(*paths)
        )
        self._use(policy_in(contents), contents)

    def name_cluster(self, name: str | None) -> None:
        """From now on, `policy` has only what holds in that cluster."""
        self.policy = self.policy.in_cluster(name)
        self._log_scope()

    def subscribe(self, on_change: Callable[[], None]) -> None:
        """Calls back after each new `policy`, on the reloading thread."""
        self._subscribers.append(on_change)

    def force_reload(self) -> None:
        """Makes the next `reload` load the files even if they have not changed."""
        self._tried = None

    def reload(self) -> None:
        """Raises InputError for as long as the files are bad."""
        if Path(STDIN) in self._paths:
            return
        contents, seen_before = self._contents(), self._seen
        self._seen = contents
        # Half of a file can be a valid policy, so a change must hold still for one round.
        if contents == seen_before and contents != self._tried:
            self._load(contents)
        if self.failure:
            raise self.failure.with_traceback(None)

    def _load(self, contents: Contents) -> None:
        try:
            contents = contents or read_policy_files(*self._paths)  # to raise the cause
            policy = policy_in(contents).in_cluster(self.policy.cluster_name)
        except InputError as error:
            self._tried, self.failure = contents, error
            return
        kept = {rule.name for rule in policy.rules}
        removed = [rule for rule in self.policy.rules if rule.name not in kept]
        self._use(policy, contents)
        log.info("reloaded the policy: %s", counted(len(policy.rules), "rule"))
        self._log_scope()
        for rule in removed:
            log.warning("the reload removed the rule %s, which was at %s", rule.name, rule.location)
        for on_change in self._subscribers:
            on_change()

    def _use(self, policy: Policy, contents: Contents) -> None:
        for warning in policy.warnings:
            log.warning("%s", warning)
        self._last_good.store(marshal.dumps(contents))
        self.policy, self._tried, self.failure = policy, contents, None

    def _log_scope(self) -> None:
        for warning in scope_warnings(self.policy):
            log.warning("%s", warning)
        for note in scope_notes(self.policy):
            log.info("%s", note)

    def _contents(self) -> Contents:
        try:
            return read_policy_files(*self._paths)
        except (InputError, OSError):
            return {}  # Loading will say what is wrong.

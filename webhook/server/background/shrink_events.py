"""`CoverageShrank`: one Event on each DaemonSet for a burst of losses, and a line in the log."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus

from webhook.analysis.audit.shrinking import losses_between
from webhook.cluster.api import ApiError
from webhook.cluster.events import EventClient, Subject
from webhook.common.text import counted, some_of
from webhook.placement.bitsets import without
from webhook.placement.fleet import Fleet
from webhook.placement.membership import leaving_nodes
from webhook.results.audit import Audit

log = logging.getLogger(__name__)

REASON = "CoverageShrank"
PER_SECOND, BURST = 5, 50
# A burst ends when nothing more has been lost for a while, or when it has lasted too long.
QUIET_SECONDS, LONGEST_BURST_SECONDS = 8, 60
RETRY_SECONDS, MOST_ATTEMPTS = 10, 30


@dataclass
class _Burst:
    latest_end: float
    due: float = 0
    attempts: int = 0
    # By rule and what happened.
    nodes: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    unnamed: dict[tuple[str, str], int] = field(default_factory=dict)


class ShrinkRecorder:
    def __init__(self, client: EventClient, *, name_nodes: bool) -> None:
        self._client = client
        self._name_nodes = name_nodes
        self._audit: Audit | None = None
        self._bursts: dict[Subject, _Burst] = {}

    def record_audit(self, audit: Audit | None, clock: float) -> None:
        """Across a time without audits, the last one before it is what counts."""
        if audit is None or audit.fleet is None:
            return
        before, self._audit = self._audit, audit
        for loss in losses_between(before, audit) if before and before is not audit else ():
            subject = Subject(*loss.daemon_set.key, loss.daemon_set.uid)
            burst = self._bursts.setdefault(subject, _Burst(clock + LONGEST_BURST_SECONDS))
            burst.due, key = min(clock + QUIET_SECONDS, burst.latest_end), (loss.rule, loss.what)
            if loss.nodes:
                burst.nodes.setdefault(key, set()).update(loss.nodes)
            else:
                burst.unnamed[key] = loss.unnamed
        for subject, burst in [pair for pair in self._bursts.items() if pair[1].due <= clock]:
            burst.due = clock + RETRY_SECONDS
            if self._write(subject, burst, list(_lasting(burst, audit, audit.fleet))):
                del self._bursts[subject]

    def _write(self, subject: Subject, burst: _Burst, parts: list[tuple[str, list[str]]]) -> bool:
        """False if it is worth trying again."""
        if not parts:
            return True
        named = "; ".join(f"{text} ({some_of(names)})" if names else text for text, names in parts)
        if not burst.attempts:
            log.warning("coverage of %s/%s shrank: %s", subject.namespace, subject.name, named)
        burst.attempts += 1
        message = named if self._name_nodes else "; ".join(text for text, _ in parts)
        try:
            # Named after the losses, so that another replica's copy is refused as a duplicate.
            name = subject.event_name(f"{REASON} {parts}")
            self._client.create(subject, name, ("Warning", REASON, message))
        except ApiError as error:
            self._client.log_once(error)
            is_final = error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
            return is_final or burst.attempts >= MOST_ATTEMPTS
        return True


def _lasting(burst: _Burst, audit: Audit, fleet: Fleet) -> Iterator[tuple[str, list[str]]]:
    """A node that has gone since, or is going, was being scaled down after all."""
    for (rule, what), names in sorted(burst.nodes.items()):
        if nodes := without(fleet.all_named(names), leaving_nodes(fleet)):
            yield f"rule {rule}: {counted(nodes.bit_count(), 'node')} {what}", fleet.names(nodes)
    sets = audit.required_sets
    unmet = [it.rule.name for it in sets if it.readiness and it.readiness.outcome == "unmet"]
    for (rule, what), count in sorted(burst.unnamed.items()):
        if rule in unmet:
            yield f"rule {rule}: at least {counted(count, 'node')} {what}", []

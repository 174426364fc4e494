"""`CoverageShrank`: one Event on each DaemonSet for a burst of losses, and a line in the log."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from webhook.analysis.audit.losses import losses_between
from webhook.cluster.events import Subject
from webhook.common.text import counted, some_of
from webhook.placement.bitsets import without
from webhook.placement.fleet import Fleet
from webhook.placement.membership import leaving_nodes
from webhook.results.audit import Audit
from webhook.server.events.writer import EventWriter

log = logging.getLogger(__name__)

REASON = "CoverageShrank"
# A burst ends when nothing more has been lost for a while, or when it has lasted too long.
QUIET_SECONDS, LONGEST_BURST_SECONDS = 8, 60


@dataclass
class _Burst:
    latest_end: float
    due: float = 0
    # By rule and what happened.
    nodes: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    unnamed: dict[tuple[str, str], int] = field(default_factory=dict)


class LossEvents:
    def __init__(self, writer: EventWriter) -> None:
        self._writer = writer
        self._audit: Audit | None = None
        self._bursts: dict[Subject, _Burst] = {}

    def record_audit(self, audit: Audit | None, clock: float) -> None:
        """Across a time without audits, the last one before it is what counts."""
        if audit is None or audit.fleet is None:
            return
        before, self._audit = self._audit, audit
        losses = losses_between(before, audit) if before and before is not audit else ()
        for loss in losses:
            subject = Subject(*loss.daemon_set.key, loss.daemon_set.uid)
            burst = self._bursts.setdefault(subject, _Burst(clock + LONGEST_BURST_SECONDS))
            burst.due, key = min(clock + QUIET_SECONDS, burst.latest_end), (loss.rule, loss.what)
            if loss.nodes:
                burst.nodes.setdefault(key, set()).update(loss.nodes)
            else:
                burst.unnamed[key] = loss.unnamed
        for subject in [subject for subject, burst in self._bursts.items() if burst.due <= clock]:
            if parts := list(_lasting(self._bursts.pop(subject), audit, audit.fleet)):
                self._report(subject, parts)

    def _report(self, subject: Subject, parts: list[tuple[str, list[str]]]) -> None:
        """Only the log names the nodes."""
        named = "; ".join(f"{text} ({some_of(names)})" if names else text for text, names in parts)
        log.warning("coverage of %s/%s shrank: %s", subject.namespace, subject.name, named)
        # Named after the losses, so that another replica's copy is refused as a duplicate.
        name = subject.event_name(f"{REASON} {parts}")
        content = "Warning", REASON, "; ".join(text for text, _ in parts)
        self._writer.enqueue(REASON, name, lambda client: client.create(subject, name, content))


def _lasting(burst: _Burst, audit: Audit, fleet: Fleet) -> Iterator[tuple[str, list[str]]]:
    """A node that has gone since, or is going, was being scaled down after all."""
    for (rule, what), names in sorted(burst.nodes.items()):
        if nodes := without(fleet.all_named(names), leaving_nodes(fleet)):
            yield f"rule {rule}: {counted(nodes.bit_count(), 'node')} {what}", fleet.names(nodes)
    unmet = [
        required.rule.name
        for required in audit.required_sets
        if required.readiness and required.readiness.outcome == "unmet"
    ]
    for (rule, what), count in sorted(burst.unnamed.items()):
        if rule in unmet:
            yield f"rule {rule}: at least {counted(count, 'node')} {what}", []

"""Keeps the Events on each DaemonSet in line with the latest audit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from webhook.cluster.events import EventClient, Subject, WarningEvent
from webhook.common.text import some_of
from webhook.kube.taints import Taint
from webhook.placement.causes import Cause
from webhook.placement.taint_table import TEMPORARY_TAINT
from webhook.report.findings import detail_lines, headline
from webhook.report.redaction import redacted
from webhook.results.audit import Audit
from webhook.results.verdict import Result, RuleFinding
from webhook.server.events.writer import EventWriter

# How soon a standing warning is back after the API server has let its Event expire.
RENEWAL_SECONDS = 120
# Should the causes of a gap keep multiplying, the warnings that stand already say enough.
MOST_STANDING = 8

# What is wrong, as rules and kinds of cause. It has no count or node, which autoscaling changes.
Signature = frozenset[str]


@dataclass
class _Record:
    """What this replica has said about one DaemonSet."""

    result: Result
    # The warnings not yet ended, each with what to say when it is.
    standing: dict[Signature, str] = field(default_factory=dict)
    signature: Signature = frozenset()
    due: float = math.inf


class ViolationEvents:
    def __init__(self, writer: EventWriter) -> None:
        self._writer = writer
        self._records: dict[str, _Record] = {}
        self._audit: Audit | None = None

    def record_audit(self, audit: Audit | None, clock: float) -> None:
        """With no audit nothing is written: not knowing is no reason to end a warning."""
        if audit is None:
            return
        if audit is not self._audit:
            self._audit = audit
            results = (audited.result for audited in audit.daemon_sets if not audited.absent)
            self._records = {result.daemon_set.uid: self._revised(result) for result in results}
        for uid, record in self._records.items():
            if record.due <= clock:
                topic = "news" if record.due == -math.inf else "renewals"
                self._writer.enqueue(topic, uid, partial(_write, record))
                record.due = (
                    clock + RENEWAL_SECONDS if record.signature or record.standing else math.inf
                )

    def _revised(self, result: Result) -> _Record:
        record = self._records.get(result.daemon_set.uid, _Record(result))
        record.result = result
        signature = frozenset(_signature_parts(result))
        if result.unchecked:
            # A rule that could not be judged in full may only seem content.
            signature |= record.signature
        if signature != record.signature:
            record.signature, record.due = signature, -math.inf
        return record


def _write(record: _Record, client: EventClient) -> None:
    daemon_set = record.result.daemon_set
    subject = Subject(*daemon_set.key, daemon_set.uid)

    def event(signature: Signature) -> WarningEvent:
        return WarningEvent(client, subject, "\n".join(sorted(signature)))

    for earlier, cleared_message in list(record.standing.items()):
        if not earlier <= record.signature:
            event(earlier).end(cleared_message)
            del record.standing[earlier]
    findings = _violations(record.result)
    if not findings:
        return
    if record.signature in record.standing or len(record.standing) < MOST_STANDING:
        rules = some_of(list(dict.fromkeys(finding.rule.name for finding in findings)))
        record.standing[record.signature] = f"the earlier warning ({rules}) no longer applies"
    event([*record.standing][-1]).show(_message(redacted(record.result)))


def _message(result: Result) -> str:
    """The headlines come first, since a long message is cut."""
    findings = _violations(result)
    details = [line for finding in findings for line in detail_lines(result, finding)]
    return "; ".join([*map(headline, findings), *details])


def _violations(result: Result) -> list[RuleFinding]:
    findings = [*result.with_action("deny"), *result.with_action("warn")]
    return [finding for finding in findings if not finding.unchecked]


def _signature_parts(result: Result) -> Iterator[str]:
    for finding in _violations(result):
        sign = f"{finding.rule.name} {finding.action} {finding.code}"
        yield sign
        for cause in finding.causes:
            if cause.code != TEMPORARY_TAINT:
                yield f"{sign} {_kind_of(cause)}"


def _kind_of(cause: Cause) -> str:
    """A taint's value is left out, since it may differ with every node."""
    subject = cause.subject
    effect = subject.effect if isinstance(subject, Taint) else ""
    return f"{cause.code} {subject.key if subject else ''} {effect}"

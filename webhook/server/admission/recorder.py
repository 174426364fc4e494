"""A decision's metrics, Event and log line. The answer does not wait for them."""

import logging
from collections import deque
from datetime import UTC, datetime
from threading import Lock
from typing import NamedTuple

from pydantic_core import to_json

from webhook.common.text import shortened
from webhook.kube.raw import field_at
from webhook.results.verdict import RuleFinding
from webhook.server.admission.review import Decision, Review
from webhook.server.events.denials import DenialEvents
from webhook.server.log import write_decision
from webhook.server.metrics import Metrics

log = logging.getLogger(__name__)


class Decided(NamedTuple):
    review: Review
    decision: Decision
    seconds: float
    is_probe: bool


class DecisionRecorder:
    def __init__(self, metrics: Metrics, denials: DenialEvents | None) -> None:
        self._metrics = metrics
        self._denials = denials
        self._pending: deque[Decided] = deque()
        self._recording = Lock()

    def add(self, decided: Decided) -> None:
        self._pending.append(decided)

    def flush(self) -> None:
        """Once this returns, all that was added before is recorded, by whichever thread."""
        with self._recording:
            while self._pending:
                try:
                    self._record(*self._pending.popleft())
                except Exception:
                    log.exception("cannot record a decision")

    def _record(self, review: Review, decision: Decision, seconds: float, is_probe: bool) -> None:
        write_decision(_log_line(review, decision, seconds))
        if not is_probe:
            self._metrics.count_review(review, decision, seconds)
        if self._denials and decision.verdict == "deny" and review.trusted:
            self._denials.add(review, decision)


def _log_entry(finding: RuleFinding, review: Review) -> dict[str, object]:
    entry: dict[str, object] = {
        "rule": finding.rule.name,
        "action": finding.action,
        "because": finding.because,
    }
    if finding.waived_by:
        entry["waivedBy"] = finding.waived_by
    if exemption := finding.exemption:
        used = entry["exemption"] = {"at": exemption.citation, "reason": exemption.reason}
        if key := exemption.annotation:
            ticket = field_at(review.new or review.old, "metadata", "annotations", key)
            used["annotation"] = f"{key}={shortened(str(ticket), 256)}"
    return entry


def _log_line(review: Review, decision: Decision, seconds: float) -> bytes:
    line = {
        "time": datetime.now(UTC),
        "level": "info",
        "message": "decision",
        "uid": review.uid,
        "operation": review.operation,
        "kind": review.kind.partition(".")[0],
        "namespace": review.namespace,
        "name": review.name,
        "user": review.user,
        "dryRun": review.dry_run,
        "verdict": decision.verdict,
        "findings": [_log_entry(finding, review) for finding in decision.findings],
        "unchecked": decision.unchecked,
        "microseconds": int(seconds * 1e6),
    }
    if decision.denial:
        line["denial"] = decision.headline
    if decision.note:
        line["note"] = decision.note
    return to_json(line, ensure_ascii=True)

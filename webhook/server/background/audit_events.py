"""Keeps the Events on each DaemonSet in line with the latest audit."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus

from webhook.cluster.api import Api, ApiError
from webhook.cluster.events import WarningEvent
from webhook.common.text import some_of
from webhook.kube.taints import Taint
from webhook.placement.causes import Cause
from webhook.placement.taint_table import TEMPORARY_TAINT
from webhook.report.findings import detail_lines, headline
from webhook.results.audit import Audit, Audited
from webhook.results.verdict import Result, RuleFinding

log = logging.getLogger(__name__)

# How soon a standing warning is back after the API server has let its Event expire.
RENEWAL_SECONDS = 120
RETRY_SECONDS = 10
# Should the causes of a gap keep multiplying, the warnings that stand already say enough.
MOST_STANDING = 8

# What is wrong, as rules and kinds of cause. It has no count or node, which autoscaling changes.
Trouble = frozenset[str]


@dataclass
class _Record:
    """What this replica has said about one DaemonSet."""

    # The warnings not yet ended, each with what to say when it is.
    standing: dict[Trouble, str] = field(default_factory=dict)
    trouble: Trouble = frozenset()
    due: float = math.inf


class EventRecorder:
    def __init__(self, api: Api, *, name_nodes: bool) -> None:
        self._api = api
        self._name_nodes = name_nodes
        self._records: dict[str, _Record] = {}
        self._audit: Audit | None = None
        self._refusals: set[int] = set()

    def record_audit(self, audit: Audit | None, clock: float) -> None:
        """With no audit nothing is written: not knowing is no reason to end a warning."""
        if audit is None:
            return
        if audit is not self._audit:
            self._audit = audit
            self._records = {each.daemon_set.uid: self._revised(each) for each in audit.daemon_sets}
        for audited in audit.daemon_sets:
            record = self._records[audited.daemon_set.uid]
            if record.due > clock:
                continue
            try:
                self._write(audited, record)
            except ApiError as error:
                self._log_once(error)
                forbidden = error.status == HTTPStatus.FORBIDDEN
                record.due = clock + (RENEWAL_SECONDS if forbidden else RETRY_SECONDS)
            else:
                record.due = clock + RENEWAL_SECONDS if record.trouble else math.inf

    def _revised(self, audited: Audited) -> _Record:
        record = self._records.get(audited.daemon_set.uid, _Record())
        trouble = frozenset(_signature(audited.result))
        if audited.result.unchecked:
            # A rule that could not be judged in full may only seem content.
            trouble |= record.trouble
        if trouble != record.trouble:
            record.trouble, record.due = trouble, -math.inf
        return record

    def _write(self, audited: Audited, record: _Record) -> None:
        def event(trouble: Trouble) -> WarningEvent:
            return WarningEvent(self._api, audited.daemon_set, "\n".join(sorted(trouble)))

        for earlier, farewell in list(record.standing.items()):
            if not earlier <= record.trouble:
                event(earlier).end(farewell)
                del record.standing[earlier]
        findings = _violations(audited.result)
        if not findings:
            return
        if record.trouble in record.standing or len(record.standing) < MOST_STANDING:
            rules = some_of(list(dict.fromkeys(finding.rule.name for finding in findings)))
            record.standing[record.trouble] = f"the earlier warning ({rules}) no longer applies"
        event([*record.standing][-1]).show(self._message(audited.result, findings))

    def _message(self, result: Result, findings: list[RuleFinding]) -> str:
        """The headlines come first, since a long message is cut."""
        details = [
            line
            for finding in findings
            for line in detail_lines(result, finding, name_nodes=self._name_nodes)
        ]
        return "; ".join([*map(headline, findings), *details])

    def _log_once(self, error: ApiError) -> None:
        """Once for each kind of failure: the messages differ with every namespace."""
        if error.status not in self._refusals:
            self._refusals.add(error.status)
            log.warning("cannot write Events, and will keep trying quietly: %s", error)


def _violations(result: Result) -> list[RuleFinding]:
    findings = [*result.with_action("deny"), *result.with_action("warn")]
    return [finding for finding in findings if not finding.unchecked]


def _signature(result: Result) -> Iterator[str]:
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

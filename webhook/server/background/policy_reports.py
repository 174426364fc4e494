"""Keeps the reports of one API in line with the latest audit.

Replicas need no leader. Each writes a report only when its own view of it has changed, so two that
disagree, as while a policy spreads, do not take turns. What nobody has written for a long time and
still differs was left by a replica that is gone, or was edited, and is put right.
"""

import logging
import math
from dataclasses import replace
from http import HTTPStatus

from webhook.cluster.api import ApiError, key_of
from webhook.cluster.reports import ReportClient, is_our_key
from webhook.kube.kinds import Key
from webhook.kube.raw import Json
from webhook.report.policyreport import OUR_LABELS, TAKEN_AT_ANNOTATION, reports_of
from webhook.report.redaction import redacted
from webhook.results.audit import Audit

log = logging.getLogger(__name__)

# Autoscaling changes counts all the time, so there is a least rest between two rounds.
LEAST_REST_SECONDS, RETRY_SECONDS, RESYNC_SECONDS = 5, 15, 60
ABANDONED_SECONDS = 300


class ReportKeeper:
    def __init__(self, client: ReportClient) -> None:
        # Whether the last round met no fault. None while the CRD is missing.
        self.success: bool | None = None
        self._client = client
        self._audit: Audit | None = None
        self._wanted: dict[Key, Json] = {}
        # What this replica last wanted of each report, and saw to. None stands for no report.
        self._settled: dict[Key, object] = {}
        # For a report that differs though our view did not change: its version, and since when.
        self._disputed: dict[Key, tuple[str, float]] = {}
        self._is_first_round = True
        self._earliest = self._due = -math.inf
        self._logged: set[int] = set()

    def record_audit(self, audit: Audit | None, clock: float) -> None:
        """With no audit nothing is written: not knowing is no reason to withdraw a report."""
        if audit is None or clock < self._earliest:
            return
        if audit is not self._audit:
            self._audit = audit
            wanted = {key_of(report): report for report in reports_of(_redacted(audit))}
            if _contents(wanted) != _contents(self._wanted):
                self._due = -math.inf
            self._wanted = wanted
        if clock >= self._due:
            self._round(clock)

    def _round(self, clock: float) -> None:
        self._earliest, self._due = clock + LEAST_REST_SECONDS, clock + RESYNC_SECONDS
        try:
            stored = self._client.stored()
        except ApiError as error:
            self.success = None if error.status == HTTPStatus.NOT_FOUND else False
            self._earliest = self._due = clock + RETRY_SECONDS
            self._log_once(error)
            return
        keys = sorted({*stored, *self._wanted})
        self._settled = {key: self._settled[key] for key in keys if key in self._settled}
        self._disputed = {key: self._disputed[key] for key in keys if key in self._disputed}
        if self._is_first_round:
            # What an earlier process left is ours to remove at once.
            self._settled, self._is_first_round = dict.fromkeys(stored, "unknown"), False
        failures = [key for key in keys if not self._attempt(key, stored.get(key), clock)]
        self.success = not failures
        if failures:
            self._due = min(self._due, clock + RETRY_SECONDS)

    def _attempt(self, key: Key, stored: Json | None, clock: float) -> bool:
        try:
            self._reconcile(key, stored, clock)
        except ApiError as error:
            if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                self._log_once(error)
                return False
            # Another replica was quicker, or the garbage collector. The next round will tell.
            self._due = -math.inf
        return True

    def _reconcile(self, key: Key, stored: Json | None, clock: float) -> None:
        wanted = self._wanted.get(key)
        content = wanted and _content(wanted)
        if wanted and stored is None:
            stored = self._client.create(wanted)
        if stored and _content(stored) != content:
            is_news = self._settled.get(key) != content
            if not (is_news or self._is_abandoned(key, stored, clock)):
                return
            if wanted:
                self._client.replace(stored, wanted)
            else:
                self._client.delete(stored)
        self._settled[key] = content
        self._disputed.pop(key, None)

    def _is_abandoned(self, key: Key, stored: Json, clock: float) -> bool:
        version = stored["metadata"]["resourceVersion"]
        if self._disputed.get(key, (None,))[0] != version:
            self._disputed[key] = version, clock
        return clock - self._disputed[key][1] >= ABANDONED_SECONDS

    def _log_once(self, error: ApiError) -> None:
        if error.status not in self._logged:
            self._logged.add(error.status)
            if error.status == HTTPStatus.NOT_FOUND:
                log.info("not writing %s until their CRD is installed", self._client)
            else:
                log.warning("cannot keep %s, and will keep trying quietly: %s", self._client, error)


def _redacted(audit: Audit) -> Audit:
    """A report lies in its DaemonSet's namespace, whose users may read it."""
    entries = [replace(audited, result=redacted(audited.result)) for audited in audit.daemon_sets]
    return replace(audit, daemon_sets=entries)


def _contents(reports: dict[Key, Json]) -> dict[Key, object]:
    return {key: _content(report) for key, report in reports.items()}


def _content(report: Json) -> object:
    """All that we write but the times, which alone are no reason to write."""
    metadata = report["metadata"]
    annotations = metadata.get("annotations", {})
    return (
        {key: metadata.get("labels", {}).get(key) for key in OUR_LABELS},
        {k: v for k, v in annotations.items() if is_our_key(k) and k != TAKEN_AT_ANNOTATION},
        metadata.get("ownerReferences"),
        report.get("scope"),
        report.get("summary"),
        [result | {"timestamp": None} for result in report.get("results", ())],
    )

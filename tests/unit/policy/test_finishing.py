"""A result holds what its caller needs, and nothing is worked out twice."""

from collections import Counter

import pytest

from tests.support import audited
from tests.support.judging import manifest, node, policy, rule, verdict
from webhook.checks.coverage import Coverage
from webhook.checks.sdk import context, placed
from webhook.checks.sdk.finding import Finding
from webhook.policy.finishing import finish
from webhook.results.needs import Needs

FLEET = [node("web"), node("batch", {}, "batch:NoSchedule")]


@pytest.fixture
def calls(monkeypatch):
    """How often each pod spec is placed, and how often forecast."""
    counts, place, forecast = Counter(), context.place, placed.blocking

    def placing(daemon_set, *rest):
        counts["place", repr(daemon_set)] += 1
        return place(daemon_set, *rest)

    def forecasting(placement):
        counts["forecast", repr(placement.daemon_set)] += 1
        return forecast(placement)

    monkeypatch.setattr(context, "place", placing)
    monkeypatch.setattr(placed, "blocking", forecasting)
    return counts


def test_what_is_not_needed_is_not_worked_out(calls):
    result = finish(verdict(rule("coverage"), FLEET, manifest()), Needs((), not_evaluated=False))
    assert (result.verdict, result.fix, result.findings[0].details) == ("deny", None, ())
    assert calls.total() == 2  # One placement, and its forecast.


def test_each_version_of_a_template_is_placed_once_for_all_the_fixes(calls):
    rules = policy(rule("coverage"), rule("coverage", name="again"), rule("blocked-nodes"))
    result = finish(
        verdict(rules, FLEET, manifest()), Needs(fix=("deny",), fix_for_each_finding=True)
    )
    assert result.fix == result.findings[0].fix == result.findings[1].fix is not None
    assert list(calls.values()) == [1] * 4


def test_an_audit_forecasts_a_daemon_set_once(calls, tmp_path):
    rules = audited.policy(rule("blocked-nodes"), rule("blocked-nodes", name="again"))
    audited.audit_of(tmp_path, [audited.node("web"), audited.daemon_set()], rules)
    assert list(calls.values()) == [1, 1]


@pytest.mark.parametrize(("priority", "because"), [(4, "existing"), (5, "existing"), (6, None)])
def test_a_finding_about_a_number_is_denied_only_when_it_grows(monkeypatch, priority, because):
    def findings(_check, context):
        yield Finding("too-much", "too much", amount=context.daemon_set.pod.priority)

    monkeypatch.setattr(Coverage, "findings", findings)
    new, old = manifest(priority=priority, hostNetwork=True), manifest(priority=5)
    assert [each.because for each in verdict(rule("coverage"), FLEET, new, old).rulings] == [
        because
    ]

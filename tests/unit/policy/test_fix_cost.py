"""What the search for a fix may cost, counted in runs of a rule, and what it does out of time."""

import json
from collections import Counter
from itertools import count

import pytest

from tests.support.judging import manifest, node, patched, policy, rule, verdict
from webhook.checks.required_toleration import RequiredToleration
from webhook.common import deadline
from webhook.policy.finishing import finish
from webhook.report import admission, sarif
from webhook.report import json as as_json
from webhook.results.report import Report

FLEET = [node("web")]


def demanding(number, taint):
    return rule("required-toleration", name=f"rule-{number}", taints=[f"{taint}:NoSchedule"])


def distinct(size):
    return [demanding(number, f"t{number}") for number in range(size)]


def alike(size):
    return [demanding(number, "t") for number in range(size)]


def contradicted(size):
    forbidden = rule("forbidden-toleration", taints=[f"t{number}" for number in range(0, size, 2)])
    return [*distinct(size), forbidden]


@pytest.fixture
def runs(monkeypatch):
    counts, findings = Counter(), RequiredToleration.findings

    def counting(check, context):
        counts[check.name] += 1
        return findings(check, context)

    monkeypatch.setattr(RequiredToleration, "findings", counting)
    return counts


@pytest.mark.parametrize("needs", [admission.NEEDS, as_json.NEEDS, sarif.NEEDS])
@pytest.mark.parametrize("rules", [distinct, alike, contradicted])
def test_ten_times_the_rules_cost_about_ten_times_the_runs(runs, rules, needs):
    totals = []
    for size in (30, 300):
        runs.clear()
        result = finish(verdict(policy(*rules(size)), FLEET, manifest()), needs)
        assert result.fix or any(each.fix for each in result.findings)
        totals.append(runs.total())
    assert totals[1] <= 11 * totals[0]


def test_thirty_denials_get_one_fix_from_one_trial(runs):
    rules, raw = policy(*distinct(30)), manifest()
    result = finish(verdict(rules, FLEET, raw), admission.NEEDS)
    # The verdict, the rule's own remedy, and the trial.
    assert max(runs.values()) == 3
    assert verdict(rules, FLEET, patched(raw, result.fix)).rulings == []


def test_three_hundred_denials_make_a_short_message():
    evaluation = verdict(policy(*distinct(300)), FLEET, manifest())
    message = admission.denial_message(finish(evaluation, admission.NEEDS))
    assert len(message) < 4096
    assert "and 290 more (rules rule-10, rule-11, rule-12 and 287 more)" in message
    assert "partial fix (does not clear rule-32, rule-33, rule-34 and 265 more): add to" in message

    printed = as_json.render_check(Report([finish(evaluation, as_json.NEEDS)], []))
    findings = json.loads(printed)["daemonSets"][0]["findings"]
    assert findings[0]["fix"]
    assert findings[-1]["noFix"] == "there are too many findings to try one for each"


def test_whenever_time_runs_out_the_verdict_stands_and_any_fix_is_sound(monkeypatch):
    rules, raw, cleared = policy(*distinct(3)), manifest(), []
    # A clock that moves on at each look, so that every moment of the search is tried.
    for moment in count():
        evaluation = verdict(rules, FLEET, raw)
        monkeypatch.setattr(deadline, "perf_counter", count().__next__)
        with deadline.until(moment):
            result = finish(evaluation, admission.NEEDS)
        assert (result.verdict, result.faults) == ("deny", [])
        after = verdict(rules, FLEET, patched(raw, result.fix) if result.fix else raw)
        left = [ruling.rule.name for ruling in after.rulings]
        reasons = [(no_fix.rule, no_fix.reason) for no_fix in result.no_fix]
        assert reasons == [(name, "no time was left to verify one") for name in left]
        cleared.append(3 - len(left))
        if not left:
            break
    assert cleared == sorted(cleared)
    assert set(cleared) == {0, 1, 2, 3}

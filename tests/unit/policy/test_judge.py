from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.support.judging import (
    NOW,
    cluster,
    containers,
    exists,
    manifest,
    node,
    policy,
    rule,
    verdict,
)
from webhook.checks.coverage import Coverage
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import DaemonSetChange, Requester
from webhook.policy.judge import judge

FLEET = [node("web"), node("a", {}, "a:NoSchedule"), node("b", {}, "b:NoSchedule")]
NEW_IMAGE = containers("agent:2")


def applied(result):
    return [(ruling.action, ruling.because) for ruling in result.rulings]


@pytest.mark.parametrize(
    ("action", "outcome"), [("deny", "deny"), ("warn", "warn"), ("audit", "admit")]
)
def test_an_action_decides_the_outcome_and_is_always_recorded(action, outcome):
    result = verdict(rule("coverage", action=action), FLEET, manifest())
    assert (result.outcome, applied(result)) == (outcome, [(action, None)])


@pytest.mark.parametrize(
    ("name", "in_scope"),
    [("logs/a", True), ("logs/old-a", False), ("logs2/a", False), ("x/node-exporter", True)],
)
def test_scope_is_namespace_and_name(name, in_scope):
    scoped = rule("coverage", **{"for": ["logs/*", "*/node-*"], "except": ["*/old-*"]})
    assert bool(verdict(scoped, FLEET, manifest(name)).rulings) == in_scope


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([], [], ("warn", "existing")),
        ([], ["a"], ("warn", "existing")),
        (["a"], [], ("deny", None)),
        (["a"], ["b"], ("deny", None)),
        (["a", "b"], ["a"], ("deny", None)),
    ],
)
def test_an_update_is_denied_only_for_a_new_offence(old, new, expected):
    before = manifest(tolerations=list(map(exists, old)))
    after = manifest(tolerations=list(map(exists, new)), containers=NEW_IMAGE)
    assert applied(verdict(rule("coverage"), FLEET, after, before)) == [expected]


def test_existing_deny_stops_any_change_of_spec_but_not_an_unchanged_one():
    strict = rule("coverage", existing="deny")
    assert verdict(strict, FLEET, manifest(containers=NEW_IMAGE), manifest()).outcome == "deny"
    relabelled = manifest(annotations={"team": "a"})
    assert applied(verdict(strict, FLEET, relabelled, manifest())) == [("warn", "existing")]


def test_an_object_being_deleted_is_never_denied():
    raw = manifest(nodeName="nowhere")
    raw["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z"
    assert verdict(rule("coverage", existing="deny"), FLEET, raw, manifest()).outcome == "admit"


def exempting(**fields):
    exemption = {"for": ["team/*"], "reason": "migrating", **fields}
    return policy(rule("coverage"), rule("required-priority-class"), exemptions=[exemption])


def test_an_exemption_waives_the_rules_that_it_names_and_is_recorded():
    result = verdict(exempting(rules=["coverage"]), FLEET, manifest())
    assert applied(result) == [("none", "exempt"), ("deny", None)]
    assert verdict(exempting(), FLEET, manifest()).outcome == "admit"
    assert verdict(exempting(), FLEET, manifest("other/agent")).outcome == "deny"


@pytest.mark.parametrize(
    ("now", "outcome"),
    [
        (datetime(2027, 3, 31, 23, 59, 59, tzinfo=UTC), "admit"),
        (datetime(2027, 4, 1, tzinfo=UTC), "deny"),
        (datetime(2027, 4, 1, 1, tzinfo=timezone(timedelta(hours=2))), "admit"),
    ],
)
def test_an_exemption_holds_through_its_last_day_in_utc(now, outcome):
    assert verdict(exempting(expires="2027-03-31"), FLEET, manifest(), now=now).outcome == outcome


@pytest.mark.parametrize(
    ("requester", "outcome"),
    [
        (Requester("duty", ["on-call"]), "admit"),
        (Requester("duty", ["staff"]), "deny"),
        (Requester("other", ["on-call"]), "deny"),
        (None, "deny"),
    ],
)
def test_every_given_field_of_an_exemption_must_match(requester, outcome):
    rules = exempting(users=["duty"], groups=["on-call"])
    assert verdict(rules, FLEET, manifest(), requester=requester).outcome == outcome


def test_without_nodes_the_rules_that_need_none_still_run():
    result = verdict(policy(rule("coverage"), rule("required-priority-class")), None, manifest())
    assert applied(result) == [("warn", "unchecked"), ("deny", None)]


JOINING = [node("first", {}, "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule")]


@pytest.mark.parametrize(
    ("fleet", "action", "old", "expected"),
    [
        (None, "deny", None, "deny"),
        (None, "deny", manifest(tolerations=[exists("a")]), "deny"),
        (None, "deny", manifest(containers=NEW_IMAGE), "warn"),
        (None, "warn", None, "warn"),
        ([], "deny", None, "warn"),
        (JOINING, "deny", None, "warn"),
    ],
)
def test_when_unchecked_deny_cannot_wedge_a_cluster(fleet, action, old, expected):
    rules = policy(rule("coverage", min=1, action=action), whenUnchecked="deny")
    assert applied(verdict(rules, fleet, manifest(), old)) == [(expected, "unchecked")]


def test_a_check_that_breaks_is_unchecked_and_the_others_run(monkeypatch):
    monkeypatch.setattr(Coverage, "findings", lambda self, case: 1 / 0)
    rules = policy(rule("coverage"), rule("required-priority-class"))
    result = judge(
        rules, cluster(FLEET), DaemonSetChange(daemon_set=DaemonSet.model_validate(manifest())), NOW
    )
    assert applied(result) == [("warn", "unchecked"), ("deny", None)]
    assert isinstance(result.rulings[0].error, ZeroDivisionError)

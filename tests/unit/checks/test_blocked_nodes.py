import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.support.blocking import (
    cluster_of,
    daemon_set,
    listening,
    node,
    none_of,
    pod_terms,
)
from tests.support.judging import fix_for, is_unchecked
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import DaemonSetChange, Requester
from webhook.policy.judge import judge
from webhook.policy.loading import load_policy

WINDOWS = [node(name, {"kubernetes.io/os": "windows", "zone": "x"}) for name in "abc"]


@pytest.fixture
def rule_on(tmp_path):
    def run(subject, cluster, *, old=None, requester=None, **rule):
        path = tmp_path / "policy.yaml"
        rules = [{"name": "must-run", "check": "blocked-nodes", **rule}]
        path.write_text(json.dumps({"version": 1, "rules": rules}))
        old = old and DaemonSet.model_validate(old)
        change = DaemonSetChange(
            daemon_set=DaemonSet.model_validate(subject), old=old, requester=requester
        )
        return judge(load_policy(path), cluster, change, datetime.now(UTC))

    return run


@pytest.mark.parametrize(("most", "outcome"), [(2, "deny"), (3, "admit")])
def test_max_is_inclusive(rule_on, most, outcome):
    verdict = rule_on(daemon_set(os={"name": "linux"}), cluster_of(*WINDOWS), max=most)

    assert verdict.outcome == outcome


@pytest.mark.parametrize(("others", "offered"), [([], False), (["linux"], True)])
def test_no_fix_empties_the_daemon_set(rule_on, others, offered):
    fleet = [*WINDOWS, *(node(name, {"kubernetes.io/os": name}) for name in others)]
    verdict = rule_on(daemon_set(os={"name": "linux"}), cluster_of(*fleet))

    assert (fix_for(verdict, verdict.rulings) is not None) == offered


@pytest.mark.parametrize("field", ["runtimeClassName", "priorityClassName"])
@pytest.mark.parametrize(("requester", "outcome"), [(Requester("helm"), "warn"), (None, "deny")])
def test_a_missing_class_only_warns_on_admission(rule_on, field, requester, outcome):
    cluster = cluster_of(node("a"), none_of(kinds.RUNTIME_CLASS), none_of(kinds.PRIORITY_CLASS))

    assert rule_on(daemon_set(**{field: "new"}), cluster, requester=requester).outcome == outcome


@pytest.mark.parametrize(("spec", "unchecked"), [(listening(53), True), ({}, False)])
def test_an_unreadable_kind_is_unchecked_only_where_it_matters(rule_on, spec, unchecked):
    cluster = replace(cluster_of(node("a")), unreadable={kinds.DAEMON_SET: "forbidden"})

    verdict = rule_on(daemon_set(**spec), cluster)

    assert is_unchecked(verdict) == unchecked
    assert all("cannot be read (forbidden)" in each.finding.headline for each in verdict.rulings)


def test_a_foreign_scheduler_is_unchecked(rule_on):
    assert is_unchecked(rule_on(daemon_set(schedulerName="volcano"), cluster_of(node("a"))))


def test_the_losers_of_a_contest_count(rule_on):
    subject = daemon_set(**pod_terms("podAntiAffinity", "zone", "agent"))

    [ruling] = rule_on(subject, cluster_of(*WINDOWS, none_of(kinds.POD))).rulings

    assert ruling.finding.headline == "default/agent would be blocked on 2 of its 3 nodes"
    assert [str(detail) for detail in ruling.finding.details()] == [
        "2 of these 3 blocked: its pod anti-affinity allows one of its pods for each zone"
    ]


def test_an_update_that_blocks_no_new_node_only_warns(rule_on):
    subject = daemon_set(os={"name": "linux"})

    [ruling] = rule_on(subject, cluster_of(*WINDOWS), old=subject).rulings

    assert (ruling.action, ruling.because) == ("warn", "existing")

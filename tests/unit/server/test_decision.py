"""From a body to an answer, in process: odd reviews, and faults that the engine must be lent."""

import copy
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from werkzeug.exceptions import BadRequest

from tests.support.judging import node
from tests.support.server import admission_review
from tests.support.serving import ADMITTED, DENIED, FLEET, POLICY, daemon_set
from webhook.common import deadline
from webhook.kube.affinity import PREFERRED_KEY
from webhook.kube.node import Node
from webhook.placement.cluster import Cluster
from webhook.placement.fleet import Fleet
from webhook.policy.loading import load_policy
from webhook.server.admission import decision as decision_module
from webhook.server.admission.decision import ReviewState, decide
from webhook.server.admission.review import answer, parse_review

BULKY = daemon_set(tolerations=[{"key": f"k{n}", "operator": "Exists"} for n in range(600)])
TOO_BULKY = daemon_set(tolerations=[{"key": "k", "operator": "Exists"}] * 60_000)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    """By the value of whenUnchecked."""
    path = tmp_path_factory.mktemp("policy") / "policy.yaml"
    cluster = Cluster(Fleet(map(Node.model_validate, FLEET)))
    by_setting = {}
    for setting in ("warn", "deny"):
        path.write_text(f"{POLICY}whenUnchecked: {setting}\n")
        by_setting[setting] = ReviewState(load_policy(path), cluster)
    return by_setting


@pytest.fixture
def broken_engine(monkeypatch):
    monkeypatch.setattr(decision_module, "evaluate", lambda *_: 1 / 0)


@pytest.fixture
def endless_engine(monkeypatch):
    def spin(*_):
        while True:
            deadline.check()

    monkeypatch.setattr(decision_module, "evaluate", spin)


def decided(state, new, old=None, seconds=60, **request):
    review = parse_review(json.dumps(admission_review(new, old, **request)).encode())
    return decide(review, state, time.perf_counter() + seconds)


def with_new_image(raw):
    changed = copy.deepcopy(raw)
    changed["spec"]["template"]["spec"]["containers"][0]["image"] = "agent:2"
    return changed


def being_deleted(raw):
    return raw | {"metadata": raw["metadata"] | {"deletionTimestamp": "2030-01-01T00:00:00Z"}}


@pytest.mark.usefixtures("broken_engine")
class TestAnInternalError:
    def test_is_admitted_with_a_warning_by_default(self, state):
        decision = decided(state["warn"], ADMITTED)
        assert (decision.verdict, decision.unchecked) == ("warn", True)
        assert decision.warnings == [
            "default/agent: not checked: internal error (ZeroDivisionError)"
        ]

    def test_is_denied_where_the_policy_asks(self, state):
        assert decided(state["deny"], ADMITTED).verdict == "deny"
        assert decided(state["deny"], ADMITTED, DENIED).verdict == "deny"

    def test_never_stops_a_deletion_or_an_update_that_leaves_the_placement(self, state):
        assert decided(state["deny"], being_deleted(ADMITTED), DENIED).verdict == "warn"
        assert decided(state["deny"], with_new_image(DENIED), DENIED).verdict == "warn"

    def test_a_change_of_preferred_affinity_leaves_the_placement(self, state):
        preferring = daemon_set(affinity={"nodeAffinity": {PREFERRED_KEY: []}})
        assert decided(state["deny"], preferring, DENIED).verdict == "warn"

    def test_never_stops_anything_in_a_cluster_with_no_nodes(self, state):
        empty = state["deny"]._replace(cluster=Cluster(Fleet([])))
        assert decided(empty, ADMITTED).verdict == "warn"


@pytest.mark.parametrize("part", ["missed_details", "missed_remedies"])
def test_a_fault_in_a_cause_or_a_fix_does_not_undo_the_denial(state, monkeypatch, caplog, part):
    monkeypatch.setattr(f"webhook.checks.coverage.{part}", lambda *_: 1 / 0)
    decision = decided(state["warn"], DENIED)
    assert (decision.verdict, decision.unchecked) == ("deny", False)
    assert decision.denial.startswith("default/agent would run on 2 of the 3")
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    "request_fields",
    [
        {"operation": "CONNECT"},
        {"subResource": "status"},
        {"kind": {"group": "apps", "version": "v1", "kind": "Deployment"}},
        {"kind": {"group": "apps.kruise.io", "version": "v1alpha1", "kind": "DaemonSet"}},
    ],
)
def test_what_a_wider_registration_sends_is_admitted(state, request_fields):
    decision = decided(state["deny"], DENIED, **request_fields)
    assert (decision.verdict, decision.warnings) == ("admit", ())
    assert decision.note.endswith("is not judged")


def test_the_namespace_of_the_request_decides_the_scope(state):
    nowhere = DENIED | {"metadata": {"name": "agent"}}
    assert decided(state["warn"], nowhere, namespace="other").verdict == "admit"


def test_an_object_that_is_no_daemon_set_is_unchecked_and_the_field_is_named(state):
    decision = decided(state["warn"], daemon_set(tolerations="all"))
    assert decision.unchecked
    assert "spec.template.spec.tolerations" in decision.warnings[0]


class TestABulkyDaemonSet:
    def test_that_runs_out_of_time_in_a_real_check_is_denied(self, state):
        assert "in time" in decided(state["warn"], BULKY, seconds=0).denial

    @pytest.mark.usefixtures("endless_engine")
    def test_that_cannot_be_judged_in_time_is_denied(self, state):
        decision = decided(state["warn"], BULKY, seconds=0.1)
        assert decision.verdict == "deny"
        assert "in time" in decision.denial

    def test_above_the_limit_is_denied(self, state):
        assert "more than 10,000 values" in decided(state["warn"], TOO_BULKY).denial

    def test_that_exists_can_get_a_new_image_be_repaired_and_be_deleted(self, state):
        for new in (with_new_image(TOO_BULKY), ADMITTED, being_deleted(TOO_BULKY)):
            assert decided(state["deny"], new, TOO_BULKY).verdict == "warn"

    def test_is_no_stepping_stone_to_a_violation(self, state):
        assert decided(state["warn"], DENIED, TOO_BULKY).verdict == "deny"

    def test_is_judged_as_usual_when_its_bulk_is_in_fields_that_we_do_not_read(self, state):
        wordy = copy.deepcopy(ADMITTED)
        wordy["spec"]["template"]["spec"]["containers"][0]["args"] = ["x"] * 200_000
        assert decided(state["deny"], wordy, seconds=0).verdict == "admit"


class TestAnOrdinaryDaemonSet:
    def test_is_judged_even_late_when_the_machine_is_what_is_slow(self, state):
        assert decided(state["warn"], ADMITTED, seconds=-1).verdict == "admit"
        assert "would run on" in decided(state["warn"], DENIED, seconds=-1).denial

    @pytest.mark.usefixtures("endless_engine")
    def test_is_denied_when_its_own_review_uses_up_the_time(self, state):
        decision = decided(state["warn"], ADMITTED, seconds=0)
        assert (decision.verdict, decision.unchecked) == ("deny", True)
        assert "in time" in decision.denial

    @pytest.mark.usefixtures("endless_engine")
    def test_can_then_still_get_a_new_image(self, state):
        assert decided(state["warn"], with_new_image(DENIED), DENIED, seconds=0).verdict == "warn"


def test_an_unreadable_daemon_set_passes_where_a_readable_one_does_on_a_new_cluster(state):
    joining = node("first", {}, "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule")
    new_cluster = state["deny"]._replace(cluster=Cluster(Fleet([Node.model_validate(joining)])))
    for raw in (DENIED, daemon_set(tolerations="all")):
        decision = decided(new_cluster, raw)
        assert (decision.verdict, decision.unchecked) == ("warn", True)


def paths_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths_in(value[key], (*path, key))


SEED = json.dumps(admission_review(ADMITTED, DENIED, uid="fixed", dryRun=True))
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.just("\x1b[2J\n" * 200),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def assert_refused_or_answered(body, state):
    try:
        review = parse_review(body)
    except BadRequest:
        return
    response = json.loads(answer(review, decide(review, state, time.perf_counter() + 60)))[
        "response"
    ]
    assert response["uid"] == json.loads(body)["request"]["uid"]
    assert response["allowed"] is ("status" not in response)
    assert all(text.isprintable() and len(text) <= 256 for text in response.get("warnings", ()))
    assert "\x1b" not in response.get("status", {}).get("message", "")


@settings(max_examples=400)
@given(
    st.sampled_from(list(paths_in(json.loads(SEED)))[1:]), junk, st.sampled_from(["warn", "deny"])
)
def test_a_review_with_any_field_spoilt_is_refused_or_answered(state, path, value, setting):
    document = parent = json.loads(SEED)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    assert_refused_or_answered(json.dumps(document).encode(), state[setting])


@settings(max_examples=300)
@given(st.integers(0, len(SEED)), st.integers(0, 20), st.binary(max_size=4))
def test_a_review_with_any_bytes_spoilt_is_refused_or_answered(state, at, cut, inserted):
    body = SEED[:at].encode() + inserted + SEED[at + cut :].encode()
    assert_refused_or_answered(body, state["deny"])

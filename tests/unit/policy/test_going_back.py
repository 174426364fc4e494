"""Rollbacks and replacements, as the webhook decides them."""

import copy
import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.judging import containers, exists, manifest, node, policy, rule
from tests.support.pools import node_pool
from tests.support.server import admission_review
from tests.support.snapshots import state_of
from webhook.kube.daemonset import DaemonSet
from webhook.kube.revision import GENERATION_ANNOTATION as GENERATION
from webhook.kube.tolerations import Toleration
from webhook.server.admission.decision import ReviewState, decide
from webhook.server.admission.review import parse_review
from webhook.server.metrics import Metrics

FLEET = [node("web"), node("gpu", {"gpu": "true"}, "gpu:NoSchedule")]
NARROW, WIDE = manifest(), manifest(tolerations=[exists("gpu")])
NEW_IMAGE = manifest(containers=containers("agent:2"))
DROPS, EVERYWHERE = rule("dropped-nodes"), rule("coverage")
BOUNDARIES = [
    rule("forbidden-toleration", taints=["gpu"]),
    rule("allowed-tolerations"),
    rule("forbidden-nodes", nodes="gpu"),
    rule("only-nodes", nodes="plain"),
]
KEEP_OFF = [*(boundary | {"rollbacks": "warn"} for boundary in BOUNDARIES), rule("coverage", max=1)]
INCIDENT = "example.com/incident"
BREAK_GLASS = [{"for": ["*/*"], "annotation": INCIDENT, "reason": "an emergency"}]


def minutes_ago(minutes):
    return f"{datetime.now(UTC) - timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def stored(raw, age=10_000):
    return raw | {"metadata": raw["metadata"] | {"uid": "u", "creationTimestamp": minutes_ago(age)}}


def restarted(raw):
    raw = copy.deepcopy(raw)
    raw["spec"]["template"]["metadata"]["annotations"] = {"kubectl.kubernetes.io/restartedAt": "x"}
    return raw


def revision(number, raw, age=1, annotations=None):
    metadata = {
        "name": f"agent-h{number}",
        "namespace": "team",
        "creationTimestamp": minutes_ago(age),
        "annotations": annotations or {},
        "labels": {"controller-revision-hash": f"h{number}"},
        "ownerReferences": [{"kind": "DaemonSet", "name": "agent", "uid": "u", "controller": True}],
    }
    data = {"spec": {"template": raw["spec"]["template"] | {"$patch": "replace"}}}
    kind = {"apiVersion": "apps/v1", "kind": "ControllerRevision"}
    return kind | {"metadata": metadata, "revision": number, "data": data}


def decision_on(one_rule, new, old, cluster, **settings):
    review = parse_review(json.dumps(admission_review(new, old)).encode())
    rules = policy(one_rule, nodeSets={"gpu": "gpu=true", "plain": "!gpu"}, **settings)
    return review, decide(review, ReviewState(rules, cluster), time.perf_counter() + 60)


def decided(*arguments, **settings):
    _, decision = decision_on(*arguments, **settings)
    return [(finding.action, finding.because) for finding in decision.findings]


def rolled_back(one_rule, new, old, *revisions, age=10_000, **settings):
    cluster = state_of(*FLEET, stored(old, age), *revisions).cluster
    return decided(one_rule, stored(new, age), stored(old, age), cluster, **settings)


WAIVED, DENIED = [("warn", "rollback")], [("deny", None)]


@pytest.mark.parametrize("lower_bound", [DROPS, EVERYWHERE])
def test_any_earlier_revision_passes_a_lower_bound_however_old(lower_bound):
    history = revision(1, NARROW, 9000), revision(2, NEW_IMAGE, 8000), revision(3, WIDE, 7000)
    assert rolled_back(lower_bound, NARROW, WIDE, *history) == WAIVED
    assert rolled_back(lower_bound, restarted(NARROW), WIDE, *history) == WAIVED


def test_a_new_image_with_old_tolerations_is_no_rollback():
    assert rolled_back(DROPS, NEW_IMAGE, WIDE, revision(1, NARROW), revision(2, WIDE)) == DENIED


def test_without_revisions_nothing_is_a_rollback():
    assert rolled_back(DROPS, NARROW, WIDE) == DENIED


def test_a_rollback_onto_no_node_is_not_waived():
    nowhere = manifest(nodeSelector={"pool": "gone"})
    assert rolled_back(DROPS, nowhere, WIDE, revision(1, nowhere), revision(2, WIDE)) == DENIED


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"rollbacks": "deny"}, DENIED),
        ({"existing": "deny"}, DENIED),
        ({"existing": "deny", "rollbacks": "warn"}, WAIVED),
    ],
)
def test_a_rule_can_refuse_rollbacks(keys, expected):
    history = revision(1, NARROW), revision(2, WIDE)
    assert rolled_back(EVERYWHERE | keys, NARROW, WIDE, *history) == expected


@pytest.mark.parametrize("keep_off", KEEP_OFF, ids=lambda each: each["check"])
@pytest.mark.parametrize(
    ("later", "expected"),
    [
        pytest.param([(2, NARROW, 50)], WAIVED, id="just before"),
        pytest.param([], WAIVED, id="so new that it has no revision"),
        pytest.param([(2, NARROW, 50), (3, restarted(NARROW), 1)], WAIVED, id="restarted since"),
        pytest.param([(2, NARROW, 70)], DENIED, id="over an hour"),
        pytest.param([(2, NARROW, 70), (3, restarted(NARROW), 1)], DENIED, id="restarted late"),
        pytest.param([(2, NEW_IMAGE, 5), (3, NARROW, 1)], DENIED, id="two back"),
        pytest.param([(3, NARROW, 1)], DENIED, id="the one between was pruned"),
    ],
)
def test_old_history_revives_no_old_violation(keep_off, later, expected):
    history = [revision(1, WIDE, 9000), *(revision(*each) for each in later)]
    assert rolled_back(keep_off, WIDE, NARROW, *history) == expected


def test_adopting_orphaned_revisions_does_not_make_a_release_recent():
    history = revision(1, WIDE, 9000), revision(2, NARROW, 30)
    assert rolled_back(KEEP_OFF[0], WIDE, NARROW, *history, age=5) == DENIED


@pytest.mark.parametrize("boundary", BOUNDARIES, ids=lambda written: written["check"])
def test_no_undo_reverses_a_patch_that_a_boundary_asked_for(boundary):
    history = revision(1, WIDE, 9000), revision(2, NARROW, 1)
    assert rolled_back(boundary, WIDE, NARROW, *history) == DENIED


def test_a_revision_that_was_undone_is_no_way_back():
    assert (
        rolled_back(DROPS, NARROW, WIDE, revision(3, WIDE, 9000), revision(2, NARROW, 5)) == DENIED
    )


@pytest.mark.parametrize(("earlier", "is_told"), [(NARROW, True), (NEW_IMAGE, False)])
def test_the_denial_says_why_going_back_is_no_rollback(earlier, is_told):
    cluster = state_of(*FLEET, stored(WIDE), revision(3, WIDE, 9000), revision(2, earlier)).cluster
    _, decision = decision_on(DROPS, stored(NARROW), stored(WIDE), cluster)
    assert decision.verdict == "deny"
    assert ("this is no rollback: that revision was undone" in decision.denial) == is_told


@pytest.mark.parametrize(
    ("written", "new", "old", "is_told"),
    [
        (DROPS | {"rollbacks": "deny"}, NARROW, WIDE, False),
        (BOUNDARIES[0], WIDE, NARROW, False),
        (KEEP_OFF[0], WIDE, NARROW, True),
    ],
)
def test_only_a_rule_that_allows_rollbacks_says_that_this_is_none(written, new, old, is_told):
    cluster = state_of(*FLEET, stored(old), revision(3, old, 9000), revision(2, new)).cluster
    _, decision = decision_on(written, stored(new), stored(old), cluster)
    assert decision.verdict == "deny"
    assert ("this is no rollback" in decision.denial) == is_told


def test_of_revisions_made_in_one_second_the_generation_tells_which_was_undone():
    def history(wide, narrow):
        made = (
            revision(3, WIDE, 0, {GENERATION: wide}),
            revision(2, NARROW, 0, {GENERATION: narrow}),
        )
        made[1]["metadata"]["creationTimestamp"] = made[0]["metadata"]["creationTimestamp"]
        return made

    assert rolled_back(DROPS, NARROW, WIDE, *history("1", "2")) == DENIED
    assert rolled_back(DROPS, NARROW, WIDE, *history("2", "1")) == WAIVED


@pytest.mark.parametrize(
    ("earlier", "own", "expected"),
    [(None, "INC-1", DENIED), ("INC-1", "INC-2", DENIED), ("INC-1", "INC-1", WAIVED)],
)
def test_a_revision_of_an_emergency_is_no_way_back_even_if_restarted(earlier, own, expected):
    history = (
        revision(1, NEW_IMAGE, 9000, earlier and {INCIDENT: earlier}),
        revision(2, NARROW, 30, {INCIDENT: own}),
        revision(3, restarted(NARROW), 20, {INCIDENT: own}),
        revision(4, WIDE, 10, {INCIDENT: own}),
    )
    assert rolled_back(DROPS, NARROW, WIDE, *history, exemptions=BREAK_GLASS) == expected


@pytest.mark.parametrize(
    "keep_off", [*KEEP_OFF, rule("blanket-toleration")], ids=lambda written: written["check"]
)
@pytest.mark.parametrize("place", ["node", "pool"])
def test_an_old_toleration_may_not_be_widened_onto_new_places(keep_off, place):
    if place == "pool" and keep_off["check"] == "coverage":
        keep_off = rule("forbidden-nodes", nodes="gpu")
    gpus = (
        FLEET[1]
        if place == "node"
        else node_pool(labels={"gpu": "true"}, taints=["gpu:NoSchedule"])
    )
    cluster = state_of(node("web", {"web": "true"}), gpus).cluster
    old = manifest(tolerations=[exists(None)], nodeSelector={"web": "true"})
    wide = manifest(tolerations=[exists(None)])
    new_image = manifest(tolerations=[exists(None)], containers=containers("agent:2"))
    assert decided(keep_off, wide, old, cluster, discoverPools=True) == DENIED
    assert decided(keep_off, new_image, wide, cluster, discoverPools=True) == [("warn", "existing")]


class TestACreateUnderAKnownName:
    @pytest.fixture(params=["still held", "deleted"])
    def cluster_after(self, request):
        def build(old):
            if request.param == "still held":
                return state_of(*FLEET, old).cluster
            last = DaemonSet.model_validate(old)
            return replace(state_of(*FLEET).cluster, recently_deleted={last.key: last})

        return build

    def test_may_be_as_bad_as_before(self, cluster_after):
        assert decided(EVERYWHERE, NEW_IMAGE, None, cluster_after(NARROW)) == [("warn", "existing")]

    @pytest.mark.parametrize("boundary", BOUNDARIES, ids=lambda written: written["check"])
    def test_is_new_to_a_boundary(self, cluster_after, boundary):
        assert decided(boundary, WIDE, None, cluster_after(WIDE)) == DENIED

    def test_cannot_use_an_old_incident_again(self, cluster_after):
        cluster = cluster_after(manifest(annotations={INCIDENT: "INC-1"}))
        for ticket, expected in (("INC-1", DENIED), ("INC-2", [("none", "exempt")])):
            new = manifest(annotations={INCIDENT: ticket}, tolerations=[exists("gpu")])
            assert decided(BOUNDARIES[0], new, None, cluster, exemptions=BREAK_GLASS) == expected

    def test_may_not_be_worse(self, cluster_after):
        assert decided(EVERYWHERE, NARROW, None, cluster_after(WIDE)) == DENIED

    def test_is_new_under_existing_deny(self, cluster_after):
        strict = EVERYWHERE | {"existing": "deny"}
        assert decided(strict, NARROW, None, cluster_after(NARROW)) == DENIED

    @pytest.mark.parametrize("existing", ["warn", "deny"])
    def test_is_never_denied_as_a_drop(self, cluster_after, existing):
        drops = DROPS | {"existing": existing}
        assert decided(drops, NARROW, None, cluster_after(WIDE)) == [("warn", "existing")]


def test_what_was_written_to_a_terminating_daemon_set_excuses_nothing():
    unjudged = WIDE | {"metadata": WIDE["metadata"] | {"deletionTimestamp": minutes_ago(1)}}
    assert decided(KEEP_OFF[0], WIDE, None, state_of(*FLEET, unjudged).cluster) == DENIED


@pytest.mark.parametrize(("ticket", "action"), [("INC-1", "deny"), ("INC-2", "warn")])
def test_the_annotation_of_an_old_incident_waives_no_deletion(ticket, action):
    installed = stored(WIDE)
    installed["metadata"]["annotations"] = {INCIDENT: ticket}
    cluster = state_of(
        *FLEET, installed, revision(1, WIDE, annotations={INCIDENT: "INC-1"})
    ).cluster
    guarded = EVERYWHERE | {"deletion": "deny"}
    exemptions = [BREAK_GLASS[0] | {"action": "warn"}]
    assert decided(guarded, None, installed, cluster, exemptions=exemptions)[0][0] == action


@pytest.mark.parametrize("by", ["rollback", "replacement"])
def test_a_waived_denial_is_counted(by):
    if by == "rollback":
        history = revision(1, NARROW, age=60), revision(2, WIDE)
        change = stored(NARROW), stored(WIDE), state_of(*FLEET, stored(WIDE), *history).cluster
    else:
        deleted = {("team", "agent"): DaemonSet.model_validate(NARROW)}
        change = NARROW, None, replace(state_of(*FLEET).cluster, recently_deleted=deleted)
    metrics = Metrics()
    metrics.count_review(*decision_on(EVERYWHERE, *change), 0)
    labels = {"rule": EVERYWHERE["name"], "exemption": "", "by": by}
    assert metrics.registry.get_sample_value("daemonguard_waived_denials_total", labels) == 1


@pytest.mark.parametrize("one_rule", [rule("blanket-toleration"), *BOUNDARIES])
def test_an_update_compares_its_tolerations_in_linear_time(one_rule, monkeypatch):
    """No deadline is looked at there, and a late answer would admit."""
    comparisons, equals = [], Toleration.__eq__
    monkeypatch.setattr(Toleration, "__eq__", lambda *pair: comparisons.append(1) or equals(*pair))
    many = [
        {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
        for seconds in range(300)
    ]
    new, old = (manifest(tolerations=[exists("gpu"), *some]) for some in (many, many[1:]))
    assert rolled_back(one_rule, new, old) == [("warn", "existing")]
    assert len(comparisons) < 10 * len(many)

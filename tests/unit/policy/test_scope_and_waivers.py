"""Which DaemonSets a rule is for, when it starts to deny, and who may get past it."""

import json
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonpatch
import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import (
    OS,
    exists,
    fixed_pod,
    manifest,
    node,
    nodes,
    policy,
    rule,
    verdict,
    write,
)
from tests.support.server import admission_review
from tests.support.snapshots import state_of
from webhook.server.admission.decision import ReviewState, decide, with_message
from webhook.server.admission.review import answer, parse_review

FLEET = [
    node("web"),
    *(node(team, {"team": team}, f"team={team}:NoSchedule") for team in ("shop", "pay")),
]
ALWAYS_FIRES = rule("required-priority-class")
HOME = rule("only-nodes", sameLabel="team")
GLASS = {
    "for": ["*"],
    "groups": ["on*"],
    "annotation": "incident",
    "action": "warn",
    "reason": "fire",
}


def namespace(name="team", **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def labelled(raw, **labels):
    return raw | {"metadata": raw["metadata"] | {"labels": labels}}


def in_days(days):
    return str(datetime.now(UTC).date() + timedelta(days=days))


def decided(rules, new, old=None, objects=(), groups=()):
    user = {"username": "me", "groups": list(groups)}
    review = parse_review(json.dumps(admission_review(new, old, userInfo=user)).encode())
    state = ReviewState(rules, state_of(*FLEET, *objects).cluster)
    return review, with_message(decide(review, state, time.perf_counter() + 60), rules.message)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, rules, *arguments, objects=(), **sections):
    write(Path("policy.yaml"), {"version": 1, "rules": rules, **sections})
    write(Path("cluster.yaml"), *FLEET, *objects)
    return daemonguard(command, *arguments, "--policy=policy.yaml", "--snapshot=cluster.yaml")


def checked(rules, raw, *arguments, **rest):
    result = run("check", rules, write(Path("ds.yaml"), raw), "-ojson", *arguments, **rest)
    return json.loads(result.stdout)["daemonSets"][0]


@pytest.mark.parametrize(
    ("known", "by_rule", "with_exemption"),
    [
        ([namespace(tier="tenant")], "deny", "admit"),
        ([namespace()], "admit", "deny"),
        ([], "deny", "deny"),
    ],
    ids=["matches", "does not", "unknown"],
)
def test_in_an_unknown_namespace_a_rule_applies_and_an_exemption_does_not(
    known, by_rule, with_exemption
):
    scoped = checked([ALWAYS_FIRES | {"namespaces": "tier=tenant"}], manifest(), objects=known)
    assert scoped["verdict"] == by_rule
    assert ("no-namespace" in [each["code"] for each in scoped["notEvaluated"]]) == (not known)
    exemption = {"for": ["*"], "namespaces": "tier=tenant", "reason": "why"}
    assert (
        checked([ALWAYS_FIRES], manifest(), objects=known, exemptions=[exemption])["verdict"]
        == with_exemption
    )


def test_one_update_cannot_remove_the_label_and_break_the_rule():
    monitors = rule("coverage", selector="tier=monitoring")
    old = labelled(manifest(tolerations=[exists("team")]), tier="monitoring")
    assert verdict(monitors, FLEET, manifest(), old).outcome == "deny"
    assert verdict(monitors, FLEET, manifest()).outcome == "admit"


def test_a_snapshot_that_lacks_labels_says_that_a_selector_was_not_evaluated(pytestconfig):
    frozen = f"--snapshot={pytestconfig.rootpath}/tests/fixtures/snapshot-v1.json"
    result = run("audit", [ALWAYS_FIRES | {"selector": "a=b"}], frozen)
    assert "not evaluated: the selector of required-priority-class" in result.stdout
    assert "which no DaemonSet has" not in result.stdout


class TestSameLabel:
    def test_the_fix_moves_a_tenant_home_and_tolerates_its_own_taint(self):
        home = [namespace(team="shop")]
        entry = checked([HOME], manifest(), objects=home)
        assert "would run on 1 node without team=shop" in entry["findings"][0]["message"]
        fixed = jsonpatch.apply_patch(manifest(), entry["fix"])
        pod = fixed["spec"]["template"]["spec"]
        assert (pod["nodeSelector"], pod["tolerations"][0]["value"]) == ({"team": "shop"}, "shop")
        assert checked([HOME], fixed, objects=home)["verdict"] == "admit"

    def test_a_namespace_without_the_label_has_no_nodes_not_even_the_unlabelled_ones(self):
        entry = checked([HOME], manifest(), objects=[namespace()])
        assert (entry["verdict"], entry["findings"][0]["nodes"], entry["fix"]) == (
            "deny",
            ["web"],
            None,
        )

    def test_an_unknown_namespace_is_unchecked_offline_and_no_way_past_on_admission(self):
        assert (
            checked([HOME], manifest(), objects=[namespace("other")])["findings"][0]["because"]
            == "unchecked"
        )
        _, decision = decided(policy(HOME), manifest(), objects=[namespace("other")])
        assert "has not been seen yet" in decision.denial

    def test_an_audit_shows_the_other_nodes_as_unwanted(self):
        objects = [namespace(team="shop"), manifest(tolerations=[exists("team")])]
        [entry] = json.loads(run("audit", [HOME], "-ojson", objects=objects).stdout)["daemonSets"]
        assert [(gap["state"], gap["nodes"]) for gap in entry["gaps"]] == [
            ("unwanted", ["pay", "web"])
        ]


@pytest.mark.parametrize("fleet", [FLEET, None], ids=["all Linux", "unknown"])
def test_always_demands_the_os_whatever_the_nodes_are(fleet):
    declared = rule("mixed-platforms", always=True, action="deny")
    result = verdict(declared, fleet, manifest())
    assert (result.outcome, fixed_pod(result, manifest())) == (
        "deny",
        {"nodeSelector": {OS: "linux"}},
    )
    assert verdict(declared, fleet, manifest(hostNetwork=True), manifest()).outcome == "warn"


def test_a_rule_warns_with_its_date_until_that_day_begins_in_utc():
    dated = ALWAYS_FIRES | {"denyFrom": "2027-02-01"}
    eve, day = datetime(2027, 1, 31, 23, 59, tzinfo=UTC), datetime(2027, 2, 1, tzinfo=UTC)
    assert [
        verdict(dated, FLEET, manifest(), now=now).rulings[0].because for now in (eve, day)
    ] == ["trial", None]
    _, decision = decided(policy(dated | {"denyFrom": in_days(2)}), manifest())
    assert decision.warnings[0].endswith(f"; denied from {in_days(2)})")


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (
            ALWAYS_FIRES | {"denyFrom": "2027-02-01", "action": "warn"},
            "denyFrom needs `action: deny`",
        ),
        (rule("only-nodes"), "nodes is required, unless sameLabel"),
        (ALWAYS_FIRES | {"namespaces": "tier in"}, "cannot read the selector"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_with_its_line(written, cause):
    result = run("audit", [written])
    assert (result.exit_code, result.stderr[:12]) == (2, "policy.yaml:")
    assert cause in result.stderr


@pytest.mark.parametrize("length", [33, 120, 250, 600])
def test_a_warning_never_cuts_its_rules_message(length):
    link = "https://wiki.example.com/daemon-sets/deadline"
    message = f"{('word ' * 200)[: length - 33]} {link}".strip()
    fleet = nodes(
        "a-very-long-cloud-host-name-of-a-node", 5, {}, "dedicated=something-long:NoSchedule"
    )
    rules = policy(rule("coverage", action="warn", message=message))
    _, decision = decided(rules, manifest(), objects=fleet)
    assert " ".join(message.split()) in " ".join(" ".join(decision.warnings).split())
    assert "missed: untolerated taint" in decision.warnings[0]
    assert max(map(len, decision.warnings)) <= 256


@pytest.mark.parametrize(
    ("actions", "times"), [(["deny", "deny", "warn"], 1), (["warn"] * 60, 1), (["audit"], 0)]
)
def test_the_policys_message_is_once_in_every_answer_that_denies_or_warns(actions, times):
    rules = [ALWAYS_FIRES | {"name": f"r{at}", "action": each} for at, each in enumerate(actions)]
    _, decision = decided(policy(*rules, message="see the wiki"), manifest())
    assert "\n".join([decision.denial, *decision.warnings]).count("see the wiki") == times
    assert sum(map(len, decision.warnings)) <= 4096
    both = write(Path("two.yaml"), manifest("a/a"), manifest("b/b"))
    assert run("check", rules, both, message="see the wiki").stdout.count("see the wiki") == times


class TestBreakGlass:
    RULES = (ALWAYS_FIRES,)
    INCIDENT = manifest(annotations={"incident": "7"})

    def test_warns_and_is_named_in_the_audit_annotation(self):
        review, decision = decided(
            policy(*self.RULES, exemptions=[GLASS]), self.INCIDENT, groups=["oncall"]
        )
        assert decision.warnings[0].endswith("exempt: fire)")
        assert [finding.waived_by for finding in decision.findings] == ["requester"]
        annotations = json.loads(answer(review, decision))["response"]["auditAnnotations"]
        assert annotations["exemptions"] == "policy.yaml:6: fire"

    def test_tells_only_those_who_may_use_it_how(self):
        for groups, told in ((["oncall"], True), (["dev"], False)):
            _, decision = decided(
                policy(*self.RULES, exemptions=[GLASS]), manifest(), groups=groups
            )
            assert ("set or alter the annotation incident" in decision.denial) == told

    def test_waives_no_denial_where_there_would_have_been_none(self):
        rules, old = policy(*self.RULES, exemptions=[GLASS]), manifest(hostNetwork=True)
        _, decision = decided(rules, self.INCIDENT, old, groups=["oncall"])
        assert [finding.waived_by for finding in decision.findings] == [None]

    def test_gives_way_to_a_standing_exemption(self):
        rules = policy(*self.RULES, exemptions=[GLASS, {"for": ["team/*"], "reason": "known"}])
        assert decided(rules, self.INCIDENT, groups=["oncall"])[1].verdict == "admit"

    @pytest.mark.parametrize(
        ("flags", "outcome"),
        [([], "deny"), (["--requester-group=oncall"], "warn"), (["--requester=ci-7"], "admit")],
    )
    def test_check_judges_as_a_given_user(self, flags, outcome):
        robots = {"for": ["*"], "users": ["ci-*"], "reason": "robots"}
        assert (
            checked([*self.RULES], self.INCIDENT, *flags, exemptions=[GLASS, robots])["verdict"]
            == outcome
        )


@pytest.mark.parametrize(("days", "says_so"), [(7, False), (6, True), (0, True)])
def test_an_exemption_in_its_last_week_says_so(days, says_so):
    exemptions = [{"for": ["team/*"], "reason": "later", "expires": in_days(days)}]
    shown = run("check", [ALWAYS_FIRES], write(Path("ds.yaml"), manifest()), exemptions=exemptions)
    audited = run("audit", [ALWAYS_FIRES], "-ojson", objects=[manifest()], exemptions=exemptions)
    assert (f"until {in_days(days)}, its last day" in shown.stdout) == says_so
    assert ("exemption-expiring" in audited.stdout) == says_so


class TestObserving:
    RULES = (rule("coverage", action="audit"), ALWAYS_FIRES | {"for": ["a/*"]})
    AGENTS = (manifest("a/a"), manifest("b/b"), manifest("c/c", tolerations=[exists("team")]))

    def test_an_audit_counts_what_each_rule_finds(self):
        text = run("audit", [*self.RULES], "--verbose", objects=self.AGENTS).stdout
        assert text.splitlines()[-3:] == [
            "rule coverage: 2 findings in 2 DaemonSets (2 recorded)",
            "rule required-priority-class: 1 finding in 1 DaemonSet (1 denied)",
            "3 DaemonSets on 3 nodes: 1 denied, 1 caught by an audit rule, 1 within the policy",
        ]

    def test_one_rule_can_be_asked_about_alone(self):
        exemptions = [{"for": ["a/a"], "rules": ["required-priority-class"], "reason": "needed"}]
        result = run(
            "audit", [*self.RULES], "--rule=coverage", objects=self.AGENTS, exemptions=exemptions
        )
        assert (result.exit_code, "priority" in result.stdout, "needed" in result.stdout) == (
            0,
            False,
            False,
        )
        assert "did you mean coverage?" in run("audit", [*self.RULES], "--rule=covrage").stderr


class TestRulesThatGuardNothing:
    OBJECTS = (
        labelled(manifest("monitoring/agent"), tier="monitoring"),
        namespace("monitoring", tier="tenant"),
    )

    @pytest.mark.parametrize(
        ("written", "words"),
        [
            (
                ALWAYS_FIRES | {"for": ["monitorng/*"]},
                "matches no DaemonSet; did you mean monitoring/*?",
            ),
            (ALWAYS_FIRES | {"for": ["*/agnt", "monitoring/*"]}, "did you mean */agent?"),
            (
                ALWAYS_FIRES | {"namespaces": "tier=tenent"},
                "no namespace has; did you mean tier=tenant?",
            ),
            (ALWAYS_FIRES | {"selector": "teir=monitoring"}, "did you mean tier=monitoring?"),
            (rule("forbidden-nodes", nodes="ours"), "no node and no pool; did you mean team=shop?"),
            (rule("only-nodes", sameLabel="taem"), "which no node has; did you mean team?"),
        ],
    )
    def test_a_near_miss_is_told_by_check_and_audit(self, written, words):
        rest = {"objects": self.OBJECTS, "nodeSets": {"ours": "team=shpo"}}
        assert words in run("audit", [written], **rest).stdout
        told = run("check", [written], write(Path("ds.yaml"), self.OBJECTS[0]), **rest).stderr
        assert told.startswith("policy.yaml:3: warning: rule ")
        assert words in told

    def test_without_a_near_miss_only_an_audit_tells(self):
        rules = [ALWAYS_FIRES | {"for": ["storage/*"]}]
        assert "applies to no DaemonSet" in run("audit", rules, objects=self.OBJECTS).stdout
        assert run("check", rules, write(Path("ds.yaml"), manifest())).stderr == ""

    def test_a_set_that_names_sets_loads_with_a_warning_for_each(self):
        sets = {"pay": "team=pay", "gpu": "gpu", "infra": ["control-plane", "pay"]}
        warnings = policy(ALWAYS_FIRES, nodeSets=sets).warnings
        assert [(str(each.location), each.message.split()[5]) for each in warnings] == [
            ("policy.yaml:8", "control-plane"),
            ("policy.yaml:8", "pay"),
        ]

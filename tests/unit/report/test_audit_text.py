import json

import pytest

from tests.support.audited import EVERYWHERE, SILENT, daemon_set, files, node, pod, policy
from tests.support.command_line import daemonguard
from webhook.policy.loading import DEFAULT_POLICY

WEB, GPU = node("web", pool="web"), node("gpu-1", "gpu:NoSchedule", pool="gpu")
MISSED = "1 missed: untolerated taint gpu:NoSchedule, in pool gpu (gpu-1)"
AGENTS = [daemon_set(name) for name in "abcd"]


def audit(folder, objects, text, *flags):
    return daemonguard("audit", *files(folder, objects, text), *flags).stdout


def test_a_broken_rule_leads_and_a_shared_cause_is_told_once(tmp_path):
    text = policy(EVERYWHERE | {"for": ["default/c", "default/d"]})
    assert audit(tmp_path, [WEB, GPU, *AGENTS], text).splitlines()[:10] == [
        "error: 2 DaemonSets break one rule (rule everywhere, policy.yaml:1)",
        "  default/c would run on 1 of the 2 nodes it must cover",
        "  default/d would run on 1 of the 2 nodes it must cover",
        f"  {MISSED}",
        "fix: add to spec.template.spec.tolerations:",
        "  - {key: gpu, operator: Exists, effect: NoSchedule}",
        "",
        "note: these gaps break no rule",
        f"  {MISSED}",
        "    default/a, default/b",
    ]


def test_verbose_has_each_daemon_set_and_the_matrix(tmp_path):
    arguments = tmp_path, [WEB, GPU, *AGENTS], policy(EVERYWHERE)
    assert "X missed" not in audit(*arguments)
    verbose = audit(*arguments, "--verbose")
    assert (verbose.count(MISSED), verbose.count("X missed")) == (4, 1)


def test_a_fix_is_not_shown_for_daemon_sets_that_need_different_ones(tmp_path):
    other = daemon_set("z", tolerations=[{"key": "other", "operator": "Exists"}])
    assert "fix:" not in audit(tmp_path, [WEB, GPU, *AGENTS, other], policy(EVERYWHERE))


def test_what_was_not_read_is_one_note_with_the_option_that_reads_it(tmp_path):
    objects = [WEB, daemon_set(priorityClassName="high"), daemon_set("b", runtimeClassName="kata")]
    lines = audit(tmp_path, objects, policy(SILENT), "-v").splitlines()
    (note,) = [line for line in lines if "not evaluated" in line]
    for words in ("give --pods", "PriorityClasses", "RuntimeClasses", "`daemonguard snapshot`"):
        assert words in note


def test_each_gap_says_whether_a_rule_requires_it(tmp_path):
    spare = node("gpu-2", "gpu:NoSchedule", pool="spare")
    tiny = node("tiny", cpu="1m")
    text = policy(
        EVERYWHERE | {"for": ["default/a", "default/b"], "nodes": "gpu"},
        {"name": "start", "check": "blocked-nodes", "for": ["default/c"]},
        nodeSets={"gpu": "pool=gpu"},
        exemptions=[{"for": ["default/b"], "reason": "later"}],
    )
    report = json.loads(audit(tmp_path, [WEB, GPU, spare, tiny, *AGENTS], text, "-ojson"))
    assert [
        {gap["state"]: gap["required"] for gap in each["gaps"]} for each in report["daemonSets"]
    ] == [
        {"missed": True, "blocked": False},
        {"missed": False, "blocked": False},
        {"missed": False, "blocked": True},
        {"missed": False, "blocked": False},
    ]


def test_a_pod_that_is_not_ready_shows_though_no_rule_asks(tmp_path):
    text = audit(tmp_path, [WEB, daemon_set(), pod("web", ready=False)], policy(SILENT))
    assert text.startswith("note: default/agent has a pod that is not Ready on 1 node\n")


def test_it_says_what_it_is_of_and_which_nodes_a_running_rule_left_out(tmp_path):
    rule = {"name": "edr", "check": "running", "for": ["default/agent"]}
    objects = [WEB, node("v", type="virtual-kubelet"), daemon_set(), pod("web", ready=True)]
    lines = audit(tmp_path, objects, policy(rule), "-v").splitlines()
    met = lines.index("rule edr is met: default/agent runs on 1 of 1 node, by the pods")
    assert lines[met + 1].startswith("  1 left out: ")
    assert "date unknown, policy sha256:" in lines[-2]


def test_an_absent_daemon_set_is_not_counted_as_one_that_exists(tmp_path):
    rule = {"name": "edr", "check": "running", "for": ["security/edr"]}
    last = audit(tmp_path, [WEB, daemon_set()], policy(rule)).splitlines()[-1]
    assert last == "1 DaemonSet on 1 node: 1 within the policy; 1 required and not checked"
    objects = [WEB, daemon_set(), daemon_set(namespace="logging")]
    last = audit(tmp_path, objects, policy(rule)).splitlines()[-1]
    assert last == "2 DaemonSets on 1 node: 2 within the policy; 1 required and absent"


def test_an_audit_of_some_rules_does_not_speak_for_the_others(tmp_path):
    text = audit(tmp_path, [WEB, GPU, *AGENTS], policy(EVERYWHERE, SILENT), "--rule=silent")
    assert "these gaps break none of the rules that --rule names" in text


def test_a_clean_audit_is_three_lines(tmp_path):
    running = {"name": "edr", "check": "running", "for": ["default/agent"]}
    objects = [WEB, daemon_set(status=(1, 1, 1, 0))]
    hint, evidence, tally = audit(tmp_path, objects, policy(running)).splitlines()
    assert hint.startswith("--verbose")
    assert evidence.startswith("cluster unnamed")
    assert tally == "1 DaemonSet on 1 node: 1 within the policy"


def test_the_built_in_policys_idle_rules_are_left_to_verbose(tmp_path):
    objects = [WEB, daemon_set()]
    assert "applies to no DaemonSet" not in audit(tmp_path, objects, None)
    assert "applies to no DaemonSet" in audit(tmp_path, objects, None, "-v")


def test_what_was_not_read_is_told_only_if_a_rule_would_look_at_it(tmp_path):
    objects = [WEB, daemon_set(runtimeClassName="kata")]
    assert "not evaluated" not in audit(tmp_path, objects, policy(SILENT))
    text = audit(tmp_path, objects, policy({"name": "start", "check": "blocked-nodes"}))
    assert "not evaluated: RuntimeClasses" in text
    assert "--pods" not in text


def test_a_fix_is_not_shown_beside_only_some_of_the_findings_that_it_is_for(tmp_path):
    priority = {"name": "priority", "check": "required-priority-class", "for": ["default/a"]}
    arguments = tmp_path, [WEB, GPU, *AGENTS], policy(EVERYWHERE, priority)
    assert "default/a has no priority class" in audit(*arguments)
    assert "fix:" not in audit(*arguments)
    assert audit(*arguments, "-v").count("spec.template.spec.tolerations") == 4


def test_the_default_policy_is_as_quiet_when_it_is_given_or_installed(tmp_path):
    assert "applies to no" not in audit(tmp_path, [WEB, daemon_set()], DEFAULT_POLICY.read_text())


def test_a_pod_that_a_finding_tells_of_gets_no_note_too(tmp_path):
    objects = [WEB, daemon_set(), pod("web", ready=False)]
    running = {"name": "runs", "check": "running", "for": ["default/agent"], "grace": "0s"}
    assert "has a pod that is not Ready" in audit(tmp_path, objects, policy(SILENT))
    text = audit(tmp_path, objects, policy(running))
    assert ("1 without it" in text, "has a pod that is not Ready" in text) == (True, False)


@pytest.mark.parametrize("output", ["text", "markdown"])
@pytest.mark.parametrize("pattern", ["security/edr", "security/*"])
def test_an_absent_agent_is_told_once(tmp_path, pattern, output):
    running = {"name": "edr", "check": "running", "for": [pattern]}
    objects = [WEB, daemon_set(), daemon_set(namespace="tools")]
    arguments = tmp_path, objects, policy(running, EVERYWHERE | {"for": [pattern]})
    text = audit(*arguments, "-o", output)
    assert "and must run on 1 node" in text
    assert "which does not exist" not in text
    assert "applies to no DaemonSet" not in text
    # An alert counts these.
    assert len(json.loads(audit(*arguments, "-ojson"))["observations"]) == 2


@pytest.mark.parametrize(("check", "is_noted"), [("running", False), ("coverage", True)])
def test_pods_that_a_finding_counts_as_not_ready_get_no_note(tmp_path, check, is_noted):
    rule = {"name": "agent", "check": check, "for": ["default/agent"]}
    text = audit(tmp_path, [WEB, daemon_set(status=(1, 1, 0, 0))], policy(rule))
    assert ("has 0 of 1 pod ready" in text) == is_noted
    assert ("runs on 0 of 1 node" in text) != is_noted


def test_rules_that_could_not_be_judged_are_told_once_and_not_as_broken(tmp_path):
    rules = policy(EVERYWHERE, {"name": "start", "check": "blocked-nodes"})
    assert audit(tmp_path, AGENTS, rules).split("\n\n")[0].splitlines() == [
        "warning: 4 DaemonSets were not checked by rules everywhere, start",
        "  default/a was not checked: the nodes are unknown",
        "  default/b was not checked: the nodes are unknown",
        "  default/c was not checked: the nodes are unknown",
        "  and default/d",
    ]

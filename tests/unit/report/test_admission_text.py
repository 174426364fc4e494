import re

from tests.support import judging
from tests.support.judging import (
    OS,
    exists,
    finished,
    manifest,
    node,
    nodes,
    policy,
    rule,
)
from webhook.report.admission import denial_message, warning_lines

FLEET = [
    *nodes("web", 13),
    *nodes("gpu", 4, {}, "nvidia.com/gpu=present:NoSchedule"),
    *nodes("arm", 2, {}, "kubernetes.io/arch=arm64:NoSchedule"),
]


def verdict(*arguments):
    return finished(judging.verdict(*arguments))


def test_a_denial_gives_counts_names_the_rule_and_last_a_fix():
    everywhere = rule("coverage", name="everywhere", nodes="linux", message="ask in #platform")
    assert denial_message(verdict(everywhere, FLEET, manifest())) == (
        "team/agent would run on 13 of the 19 linux nodes it must cover "
        "(rule everywhere, policy.yaml:3)\n"
        "  4 missed: untolerated taint nvidia.com/gpu=present:NoSchedule "
        "(gpu-1, gpu-2, gpu-3 and 1 more)\n"
        "  2 missed: untolerated taint kubernetes.io/arch=arm64:NoSchedule (arm-1, arm-2)\n"
        "  tolerate kubernetes.io/arch=arm64 only if the image is built for it\n"
        "  ask in #platform\n"
        "fix: add to spec.template.spec.tolerations:\n"
        "  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}\n"
        "  - {key: kubernetes.io/arch, operator: Equal, value: arm64, effect: NoSchedule}"
    )


def test_a_denied_typo_is_told_once():
    rules = policy(rule("coverage"), rule("empty-coverage"), rule("ineffective-placement"))
    result = verdict(rules, FLEET, manifest(nodeSelector={OS: "Linux"}))
    assert len(result.with_action("warn")) == 2
    assert "did you mean linux?" in denial_message(result)
    assert warning_lines(result) == []


def test_denying_rules_come_in_policy_order_and_others_are_left_out():
    rules = policy(
        rule("required-priority-class", name="z"),
        rule("coverage", name="quiet", action="audit"),
        rule("coverage", name="a"),
    )
    result = verdict(rules, FLEET, manifest())
    assert re.findall(r"\(rule (\w+)", denial_message(result)) == ["z", "a"]
    assert warning_lines(result) == []


def test_warnings_fit_what_the_api_server_passes_on():
    name = "team/" + "a" * 100
    rules = policy(*(rule("coverage", name=f"rule-{n}", action="warn") for n in range(40)))
    lines = warning_lines(verdict(rules, FLEET, manifest(name)))
    assert all(line.startswith(name) and len(line) <= 256 for line in lines)
    assert all(re.search(r"\(rule rule-\d+, policy.yaml:\d+\)$", line) for line in lines[:-1])
    assert sum(map(len, lines)) < 4096
    assert lines[-1].endswith(f"and {40 - len(lines) + 1} more")


def test_a_warning_leads_with_the_correction():
    raw = manifest(nodeSelector={OS: "Linux"})
    (line,) = warning_lines(verdict(rule("empty-coverage"), FLEET, raw))
    assert "did you mean linux?" in line


def test_control_characters_are_escaped():
    raw = manifest(priorityClassName="a\x1b[2J\nb\u202e")
    for action in ("deny", "warn"):
        result = verdict(rule("required-priority-class", oneOf=["x"], action=action), FLEET, raw)
        shown = [denial_message(result), *warning_lines(result)]
        assert r"a\x1b[2J\nb\u202e" in "".join(shown)


def test_a_fleet_with_a_taint_for_each_node_still_gets_a_short_denial():
    fleet = [node(f"n{number}", {}, f"tenant=t{number}:NoSchedule") for number in range(500)]
    raw = manifest(tolerations=[exists("other")])
    lines = denial_message(verdict(rule("coverage"), fleet, raw)).splitlines()
    assert len(lines) < 15
    assert lines[-1] == "  - {key: tenant, operator: Exists, effect: NoSchedule}  # new"

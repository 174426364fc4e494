"""Each fix is applied as a JSON Patch by another library, and the result is judged afresh."""

import random
from collections import Counter

import pytest
import yaml

from tests.support.judging import (
    CONTROL_PLANE,
    FARGATE,
    OS,
    affinity,
    exists,
    expression,
    fix_for,
    fixed_pod,
    manifest,
    node,
    patched,
    policy,
    rule,
    verdict,
)
from webhook.inputs.files.documents import Document
from webhook.inputs.manifests.manifest import manifest_from
from webhook.policy.candidates import MOST_ENTRIES
from webhook.report.fixes import fix_lines

LABELS = {
    OS: ["linux", "linux", "linux", "windows"],
    "pool": ["general", "storage", "batch"],
    "cores": ["4", "64"],
    CONTROL_PLANE: ["true"],
    FARGATE: ["fargate"],
}
TAINTS = [
    f"{CONTROL_PLANE}:NoSchedule",
    "dedicated=batch:NoSchedule",
    "nvidia.com/gpu=present:NoSchedule",
    "isolated=true:NoExecute",
    "karpenter.sh/disrupted:NoSchedule",
]
SETS = {"big": ["cores>8", "pool=storage,!spot"], "batch": "pool=batch"}
RULES = [
    rule("required-toleration", taints=[TAINTS[0], TAINTS[3]]),
    rule("forbidden-toleration", taints=["dedicated"]),
    rule("blanket-toleration"),
    rule("coverage", nodes="linux"),
    rule("coverage", name="most", min="60%"),
    rule("only-nodes", nodes="big"),
    rule("only-nodes", name="workers", nodes="workers"),
    rule("forbidden-nodes", nodes="big"),
    rule("forbidden-nodes", name="virtual", nodes="virtual", action="warn"),
    rule("dropped-nodes"),
    rule("empty-coverage"),
    rule("mixed-platforms"),
    rule("required-priority-class", oneOf=["system-node-critical"]),
    rule("ineffective-placement"),
    rule("blocked-nodes"),
]


def some(chance, items, most):
    return chance.sample(items, chance.randint(0, most))


def any_node(chance, name):
    keys = [OS, "pool", "cores", *(key for key in list(LABELS)[3:] if chance.random() < 0.15)]
    return node(name, {key: chance.choice(LABELS[key]) for key in keys}, *some(chance, TAINTS, 2))


def any_manifest(chance):
    selectors = [(OS, "linux"), (OS, "Linux"), ("pool", "storge"), (CONTROL_PLANE, ""), ("a", "b")]
    tolerations = [
        exists(None),
        exists(None, "NoExecute", 30),
        exists("dedicated"),
        exists("isolated", "NoExecute", 5),
        exists("node-role.kubernetes.io/master"),
        exists("node.kubernetes.io/not-ready", "NoExecute", 5),
        exists("karpenter.sh/disrupted"),
        {"key": "nvidia.com/gpu"},
    ]
    expressions = [
        expression("pool", "In", "general", "batch"),
        expression(OS, "NotIn", "windows"),
        expression("cores", "Lt", "8"),
        expression("beta.kubernetes.io/os", "Exists"),
    ]
    terms = [some(chance, expressions, 2) for _ in range(chance.randint(1, 3))]
    fields = {
        "nodeSelector": dict(some(chance, selectors, 2)),
        "tolerations": some(chance, tolerations, 3),
        "affinity": chance.choice([affinity(*terms), affinity(*terms), {}, {"nodeAffinity": {}}]),
    }
    pod = {key: value for key, value in fields.items() if chance.random() < 0.55}
    return manifest(**pod, **({"os": {"name": "linux"}} if chance.random() < 0.1 else {}))


def findings(result):
    return {(ruling.rule.name, ruling.finding.code) for ruling in result.rulings}


def keyless(raw):
    tolerations = raw["spec"]["template"]["spec"].get("tolerations", [])
    return [item for item in tolerations if not item.get("key")]


def pasted(raw, fix):
    """The manifest after doing what the text of the fix says."""
    steps = []
    for line in fix_lines(fix):
        if line.startswith(" "):
            steps[-1][1].append(line)
        else:
            steps.append((line.split(": ", 1)[1].rstrip(":").split(), []))
    result = yaml.safe_load(yaml.safe_dump(raw))
    for words, lines in steps:
        *parents, last = next(word for word in words if "." in word).split(".")
        parent = result
        for key in parents:
            parent = parent[key]
        value = yaml.safe_load("\n".join(lines))
        if words[0] == "remove":
            del parent[last]
        elif words[0] == "replace" or not parent.get(last):
            parent[last] = value
        else:
            parent[last] = parent[last] + value if isinstance(value, list) else parent[last] | value
    return result


def test_every_offered_fix_clears_its_finding_and_adds_none():
    chance, offered = random.Random(7), Counter()
    for _ in range(600):
        pools = {"pools": {"zero": {"labels": {OS: "linux"}, "taints": ["zero:NoSchedule"]}}}
        chosen = chance.sample(RULES, chance.randint(1, 5))
        rules = policy(*chosen, nodeSets=SETS, **(pools if chance.random() < 0.2 else {}))
        fleet = [any_node(chance, f"n{number}") for number in range(chance.randint(1, 9))]
        raw, old = any_manifest(chance), any_manifest(chance) if chance.random() < 0.4 else None
        before = verdict(rules, fleet, raw, old)
        for asked in [*([ruling] for ruling in before.rulings), before.with_action("deny")]:
            if (fix := fix_for(before, asked)) is None:
                continue
            fixed = patched(raw, fix)
            manifest_from(Document(fixed, "fixed.yaml"))
            after = verdict(rules, fleet, fixed, old)
            cleared = {(r.rule.name, r.finding.code) for r in asked if r.rule.name not in fix.left}
            assert {(r.rule.name, r.finding.code) for r in asked} - findings(after)
            declared = {each.key for each in after.rulings if fix.leaves and each.finding.intended}
            if old and not before.context.nodes.covered:
                # Undoing the loss of every node may bring back the old version's warnings.
                was = verdict(rules, fleet, old).rulings
                declared |= {it.key for it in was if it.rule.action == "warn"} - findings(before)
            assert findings(after) - declared <= findings(before) - cleared
            assert all(item in keyless(raw) for item in keyless(fixed))
            assert pasted(raw, fix) == fixed
            offered.update(ruling.rule.check.check for ruling in asked[:1])
    assert [each["check"] for each in RULES if offered[each["check"]] < 3] == []


def test_one_snippet_answers_several_denials():
    rules = policy(*RULES[:1], RULES[2], RULES[4], RULES[12])
    fleet = [node("web"), *(node(f"isolated-{number}", {}, TAINTS[3]) for number in (1, 2))]
    raw = manifest(tolerations=[exists(None, "NoSchedule")])
    before = verdict(rules, fleet, raw)
    assert len(before.with_action("deny")) == 4
    assert verdict(rules, fleet, patched(raw, fix_for(before, before.rulings))).rulings == []


def test_rules_that_contradict_each_other_get_no_fix():
    rules = policy(rule("coverage"), rule("forbidden-toleration", taints=["dedicated"]))
    result = verdict(rules, [node("batch", {}, TAINTS[1])], manifest())
    assert fixed_pod(result, manifest()) is None


def test_a_partial_fix_says_what_it_leaves():
    rules = policy(rule("coverage"), rule("required-priority-class"))
    result = verdict(rules, [node("batch", {}, TAINTS[1])], manifest())
    first = fix_lines(fix_for(result, result.rulings))[0]
    assert first.startswith("partial fix (does not clear required-priority-class): add to")


@pytest.mark.parametrize(("count", "has_fix"), [(MOST_ENTRIES - 10, True), (MOST_ENTRIES, False)])
def test_a_huge_template_is_judged_but_gets_no_fix(count, has_fix):
    raw = manifest(tolerations=[exists(f"key-{number}") for number in range(count)])
    result = verdict(rule("coverage"), [node("batch", {}, TAINTS[1])], raw)
    assert result.outcome == "deny"
    assert (fixed_pod(result, raw) is not None) == has_fix

import json

import pytest

from tests.support.audited import EVERYWHERE, EXAMPLE, daemon_set, files, node, policy, tolerating
from tests.support.command_line import daemonguard

# A new node's name sorts between these two, and so shifts the second.
NODES = [node("gpu", "gpu=a100:NoSchedule", pool="gpu"), node("web", pool="web", cpu="1")]
AGENT = daemon_set(nodeSelector={"kubernetes.io/os": "linux"})
OUTCOMES = ("gained", "lostAtOnce", "lostAtRollout", "missing", "blocked")


@pytest.fixture
def what_if(tmp_path):
    def asked(flags, agent=AGENT, policy_text=None, nodes=NODES):
        options = files(tmp_path, [*nodes, agent], policy_text)
        result = daemonguard("what-if", *options, *flags.split(), "-o", "json")
        [entry] = json.loads(result.stdout)["daemonSets"]
        assert entry["lost"] == sorted(entry["lostAtOnce"] + entry["lostAtRollout"])
        outcomes = {key: entry[key] for key in OUTCOMES if entry[key]}
        return entry | {"exit": result.exit_code, "stderr": result.stderr, "outcomes": outcomes}

    return asked


@pytest.mark.parametrize(
    ("flags", "outcomes"),
    [
        ("--node web --taint a=b:NoSchedule", {"lostAtRollout": ["web"], "missing": ["web"]}),
        ("--node web --taint a:NoExecute", {"lostAtOnce": ["web"], "missing": ["web"]}),
        ("--node web --taint a:PreferNoSchedule", {}),
        ("--node web --label kubernetes.io/os-", {"lostAtOnce": ["web"], "missing": ["web"]}),
        ("--node web --node gpu --label a=b", {"missing": ["gpu"]}),
        ("-l pool=gpu --taint gpu-", {"gained": ["gpu"]}),
        ("-l pool=gpu --taint gpu:NoSchedule-", {"gained": ["gpu"]}),
        ("-l pool=gpu --taint gpu=other:NoSchedule-", {"gained": ["gpu"]}),
        ("-l pool=gpu --taint gpu:NoExecute-", {"missing": ["gpu"]}),
        ("--label kubernetes.io/os=linux", {"gained": ["new-node"]}),
        ("--label kubernetes.io/os=linux --taint a:NoSchedule", {"missing": ["new-node"]}),
        ("--like gpu", {"missing": ["new-node"]}),
        ("--like gpu --taint gpu-", {"gained": ["new-node"]}),
    ],
)
def test_a_change_reads_as_kubectl_takes_it(what_if, flags, outcomes):
    assert what_if(flags)["outcomes"] == outcomes


def test_a_taint_replaces_the_one_with_its_key_and_effect(what_if):
    agent = daemon_set(tolerations=[{"key": "gpu", "value": "h100"}])
    assert what_if("--node gpu --taint gpu=h100:NoSchedule", agent)["gained"] == ["gpu"]


def test_a_pod_that_outlived_a_taint_can_be_lost_too(what_if):
    flags = "--node gpu --taint a:NoExecute"
    assert what_if(flags, daemon_set(status=(1, 1, 1, 1)))["lostAtOnce"] == ["gpu"]
    assert what_if(flags, daemon_set(status=(1, 1, 1, 0)))["lostAtOnce"] == []


def test_it_says_when_it_cannot_tell_which_node_has_such_a_pod(what_if):
    nodes = [*NODES, node("batch", "batch:NoSchedule")]
    entry = what_if("--node gpu --taint a:NoExecute", daemon_set(status=(1, 1, 1, 1)), nodes=nodes)
    assert entry["lostAtOnce"] == []
    assert [each["code"] for each in entry["notEvaluated"]] == ["stranded"]


def test_a_gained_node_may_be_too_small(what_if):
    assert what_if("--like web", daemon_set(cpu="2"))["blocked"] == ["new-node"]


def test_a_new_node_replaces_none(what_if):
    assert what_if("--like web", nodes=[*NODES, node("new-node")])["gained"] == ["new-node-1"]


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        ("--node gpu --taint gpus-", "there is no taint gpus to remove; did you mean gpu?"),
        ("--node gpu --label pol-", "there is no label pol to remove; did you mean pool?"),
        ("--label pool=new", "every real node has the label kubernetes.io/os"),
    ],
)
def test_a_likely_slip_is_pointed_out(what_if, flags, note):
    assert note in what_if(flags)["stderr"]


class TestWithAPolicy:
    def test_a_rule_that_would_newly_fail_sets_the_exit_status(self, what_if):
        agent = daemon_set(tolerations=tolerating("gpu"))
        result = what_if("--like web --taint spot:NoSchedule", agent, policy(EVERYWHERE))
        [finding] = result["findings"]
        assert (result["exit"], finding["nodes"], finding["failsToday"]) == (1, ["new-node"], False)
        assert finding["fix"][0]["value"]["key"] == "spot"

    def test_a_rule_that_fails_no_worse_is_left_out(self, what_if):
        nodes = [*NODES, node("zone-b", "far:NoSchedule")]
        result = what_if("--like web", AGENT, policy(EVERYWHERE), nodes)
        assert (result["exit"], result["findings"]) == (0, [])

    def test_a_rule_that_would_fail_worse_says_so(self, what_if):
        [finding] = what_if("--like gpu", AGENT, policy(EVERYWHERE))["findings"]
        assert (finding["nodes"], finding["failsToday"]) == (["gpu", "new-node"], True)

    def test_an_exempt_rule_is_left_out(self, what_if):
        exempt = policy(EVERYWHERE, exemptions=[{"for": ["*"], "reason": "for now"}])
        assert what_if("--like gpu", AGENT, exempt)["findings"] == []

    def test_a_pool_gives_the_new_node_its_labels_and_taints(self, what_if):
        pools = {"big": {"labels": {"kubernetes.io/os": "linux"}, "taints": ["big:NoSchedule"]}}
        text = policy(EVERYWHERE, pools=pools)
        assert what_if("--pool big", AGENT, text)["missing"] == ["new-node"]
        assert what_if("--pool big --taint big-", AGENT, text)["gained"] == ["new-node"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--node web-1", "say what changes"),
        ("--node web-1 -l pool=web --label a=b", "give only one of"),
        ("--node web1 --label a=b", "no node called web1; did you mean web-1?"),
        ("--pool big", "no pool called big"),
        ("-l pool=nothing --label a=b", "no node matches pool=nothing"),
        ("-l pool=( --label a=b", "cannot read the selector"),
        ("--selector= --label a=b", "the selector is empty"),
        ("--label a", "as KEY=VALUE, or as KEY-"),
        ("--label a=b-", "'b-' is not a legal value"),
        ("--label a=b --label a-", "given twice"),
        ("--taint a=b", "needs an effect"),
        ("--taint a:Noschedule", "did you mean NoSchedule?"),
        ("--taint a:NoSchedule --taint a-", "given twice"),
        ("--taint a=b:NoSchedule --taint a=c:NoSchedule", "given twice"),
    ],
)
def test_bad_input_is_refused_with_its_cause(flags, cause):
    result = daemonguard("what-if", *EXAMPLE, *flags.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_the_text_puts_losses_first_and_names_what_removes_the_pod():
    flags = ["-l", "pool=db", "--label", "disk-", "--taint", "db:NoSchedule"]
    lines = daemonguard("what-if", *EXAMPLE, *flags).stdout.splitlines()
    assert lines[:6] == [
        "3 nodes (db-1, db-2, db-3) with no label disk, taint db:NoSchedule",
        "",
        "storage/ssd-cache",
        "  3 lost at once: nodeSelector disk=ssd does not match, in pool db (db-1, db-2, db-3)",
        "logging/log-collector",
        "  3 lost at its next rollout: untolerated taint db:NoSchedule, "
        "in pool db (db-1, db-2, db-3)",
    ]
    assert lines[-3:] == [
        "7 DaemonSets: 1 losing pods at once, 3 losing pods later, 3 as before",
        "rules that would newly fail: runs-somewhere",
        "rules that fail today, and would fail worse: exporter-everywhere",
    ]


def test_a_new_gap_gets_its_fix_beside_an_old_warning_that_has_none(what_if):
    unrelated = {"name": "priority", "check": "required-priority-class", "action": "warn"}
    rules = policy(EVERYWHERE, unrelated)
    entry = what_if("--node web --taint a:NoSchedule", policy_text=rules, nodes=NODES[1:])
    [finding] = entry["findings"]
    assert finding["fix"][0]["value"] == [
        {"key": "a", "operator": "Exists", "effect": "NoSchedule"}
    ]

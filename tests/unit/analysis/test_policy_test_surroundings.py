"""Policy tests that set the cluster's name, mutations, pools and pods, and that audit or prune."""

import pytest

from tests.support.command_line import daemonguard

POLICY = """
version: 1
discoverPools: true
rules:
  - {name: everywhere, check: coverage, for: [obs/*], clusters: [prod-*]}
  - {name: edr-runs, check: running, for: [security/edr]}
  - {name: fits, check: blocked-nodes, for: [team/*], action: warn}
"""
FILE = """
version: 1
policy: policy.yaml
clusterName: prod-eu
nodes:
  web: {count: 2, labels: {disk: ssd}, allocatable: {cpu: 1}}
cases:
  - name: it
"""
AGENT = "daemonSet: {name: obs/agent}"
TAINTED = "nodes: {gpu: {taints: ['gpu:NoSchedule']}}"
AUDIT = "operation: audit\ndaemonSet: {name: security/edr}"
LARGE = "{containers: [{resources: {requests: {cpu: 600m}}}]}"
ON_SSD = "daemonSet: {name: obs/a, pod: {nodeSelector: {disk: ssd}}}"
ON_WEB_1 = "pods: [{daemonSet: security/edr, nodes: [web-1]}]"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*keys, policy=POLICY):
        (tmp_path / "policy.yaml").write_text(policy)
        lines = "\n".join(keys).splitlines()
        for name in ("a", "b"):
            (tmp_path / f"{name}.test.yaml").write_text(
                FILE + "".join(f"    {it}\n" for it in lines)
            )
        return daemonguard("test", ".")

    return run


@pytest.mark.parametrize(
    ("keys", "verdict", "rules"),
    [
        ([AGENT, TAINTED], "deny", "everywhere"),
        ([AGENT, TAINTED, "clusterName: lab"], "admit", ""),
        (
            [AGENT, TAINTED, "mutations: [{tolerations: [{key: gpu, operator: Exists}]}]"],
            "admit",
            "",
        ),
        (
            [AGENT, TAINTED, "mutations: [{clusters: [lab], tolerations: [{operator: Exists}]}]"],
            "deny",
            "everywhere",
        ),
        (
            [AGENT, "pools: {gpu: {taints: ['gpu:NoSchedule']}}"],
            "deny",
            "{name: everywhere, pools: [gpu]}",
        ),
        ([AGENT, "pools: {gpu: {labels: {a: b}}}"], "admit", ""),
        ([ON_SSD, "pools: {any: {requirements: 'disk in (ssd, hdd)'}}"], "deny", "everywhere"),
        ([ON_SSD, "pools: {any: {requirements: 'disk in (ssd)'}}"], "admit", ""),
        ([f"daemonSet: {{name: team/a, pod: {LARGE}}}", "pods: []"], "admit", ""),
        (
            [
                f"daemonSet: {{name: team/a, pod: {LARGE}}}",
                f"pods: [{{nodes: [web-2], pod: {LARGE}}}]",
            ],
            "warn",
            "{name: fits, nodes: [web-2]}",
        ),
        ([AUDIT, "pods: [{daemonSet: security/edr, nodes: ['*']}]"], "admit", ""),
        ([AUDIT, ON_WEB_1], "deny", "{name: edr-runs, nodes: [web-2]}"),
        (
            [AUDIT, "pods: [{daemonSet: security/edr, nodes: ['*'], ready: false}]"],
            "deny",
            "edr-runs",
        ),
        ([AUDIT, ON_WEB_1, "nodes: {web-1: {}, new: {age: 4m}}"], "admit", ""),
        ([AUDIT, ON_WEB_1, "nodes: {web-1: {}, new: {age: 6m}}"], "deny", "edr-runs"),
        ([AUDIT], "warn", "{name: edr-runs, because: unchecked}"),
        (["operation: audit", TAINTED, "others: [{name: obs/a}]"], "deny", "edr-runs, everywhere"),
        (["operation: prune", "daemonSet: {name: security/edr}"], "deny", "edr-runs"),
        (["operation: prune", AGENT], "warn", "everywhere"),
        (["operation: prune", "daemonSet: {name: team/a}"], "admit", ""),
    ],
)
def test_a_case_passes_with_its_verdict_and_no_other(run, keys, verdict, rules):
    result = run(*keys, f"expect: {{verdict: {verdict}, rules: [{rules}]}}")
    assert (result.exit_code, result.stderr) == (0, ""), result.stdout
    other = "deny" if verdict == "admit" else "admit"
    assert run(*keys, f"expect: {{verdict: {other}}}").exit_code == 1


@pytest.mark.parametrize(
    ("keys", "name", "why"),
    [
        ([AGENT, "clusterName: lab"], "everywhere", "it is not for the cluster lab"),
        (["daemonSet: {name: security/edr}"], "edr-runs", "set `operation: audit`"),
        (["daemonSet: {name: team/a}", "operation: prune"], "fits", "it does not judge removals"),
    ],
)
def test_a_failure_says_why_a_rule_was_silent(run, keys, name, why):
    assert why in run(*keys, f"expect: {{verdict: deny, rules: [{name}]}}").stdout


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ([AGENT, "pods: [{nodes: [web1]}]"], "no node called web1; did you mean web-1?"),
        ([AGENT, "pods: [{nodes: [web-1], pod: {nodeSelecter: {}}}]"], "nodeSelecter"),
        ([AUDIT, "old: {}"], "takes no old"),
        (["operation: prune"], "daemonSet is required"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(run, keys, error):
    result = run(*keys, "expect: {verdict: admit}")
    assert result.exit_code == 2
    assert result.stderr.startswith("a.test.yaml:")
    assert error in result.stderr


def test_the_warnings_of_the_policy_that_files_name_are_told_once(run):
    result = run(AGENT, "expect: {verdict: admit}", policy=POLICY + "nodeSets: {mine: linux}\n")
    assert result.exit_code == 0
    assert result.stderr.count("policy.yaml:8: warning: in the node set mine") == 1

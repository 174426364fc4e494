"""`check --fix` and `--diff`, on files as people write them."""

import json
import os
from pathlib import Path
from textwrap import indent

import pytest
import yaml

from tests.support.command_line import daemonguard
from tests.support.judging import OS, exists, manifest, node, rule
from webhook.editing import planning

HEAD = """\
# The agent (café): don't reformat.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  namespace: 'team'
spec:
  selector: {matchLabels: &labels {app: agent}}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
      - name: main   # the only one
        image: "agent:1"
"""
GPU = "- key: gpu\n  operator: Exists\n  effect: NoSchedule\n"
FLEET = [node("web-1", {"disk": "hdd"}), node("gpu-1", {"disk": "ssd"}, "gpu:NoSchedule")]
EVERYWHERE = rule("coverage", min="100%")
PRIORITY = rule("required-priority-class", oneOf=["system-node-critical"])


def agent(pod=""):
    return HEAD + indent(pod, " " * 6)


def save(name, content):
    text = content if isinstance(content, str) else yaml.safe_dump(content)
    Path(name).write_bytes(text.encode())


def read(name="agent.yaml"):
    return Path(name).read_bytes().decode()


@pytest.fixture(autouse=True)
def _in_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("nodes.yaml", FLEET)


def check(*arguments, rules=(EVERYWHERE,), stdin=None):
    save("policy.yaml", {"version": 1, "rules": list(rules)})
    return daemonguard(
        "check", *arguments, "--policy=policy.yaml", "--snapshot=nodes.yaml", stdin=stdin
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "tolerations:\n" + GPU),
        ("tolerations:\n", "tolerations:\n" + GPU),
        ("tolerations: null\n", "tolerations:\n" + GPU),
        ("tolerations: []  # none yet\n", "tolerations:  # none yet\n" + GPU),
        ("tolerations:\n  []\n", "tolerations:\n" + GPU),
        ("  # tty: true\n# The end.\n", "  # tty: true\ntolerations:\n" + GPU + "# The end.\n"),
        (
            'tolerations:\n  - effect: "NoSchedule" # why\n    key: "a"\n    value: ""\n',
            'tolerations:\n  - effect: "NoSchedule" # why\n    key: "a"\n    value: ""\n'
            '  - effect: "NoSchedule"\n    key: "gpu"\n    operator: "Exists"\n',
        ),
        (
            "tolerations:\n- {key: a}\n",
            "tolerations:\n- {key: a}\n- {key: gpu, operator: Exists, effect: NoSchedule}\n",
        ),
        (
            "tolerations: [{key: a}]\n",
            "tolerations: [{key: a}, {key: gpu, operator: Exists, effect: NoSchedule}]\n",
        ),
    ],
)
def test_the_fix_is_written_as_the_author_would(before, after):
    save("agent.yaml", agent(before))
    result = check("agent.yaml", "--fix")
    assert read() == agent(after)
    assert result.stderr == "agent.yaml: fixed: team/agent, for coverage\n"
    assert result.stdout.startswith("team/agent: admitted; 2 of 2 nodes")
    assert result.exit_code == 0


def test_a_typo_is_corrected_in_its_own_quotes():
    save("old.yaml", agent("nodeSelector:\n  disk: 'hdd'  # the slow ones\n"))
    save("agent.yaml", read("old.yaml").replace("hdd", "hhd"))
    check("agent.yaml", "--old=old.yaml", "--fix", rules=[rule("dropped-nodes")])
    assert read() == read("old.yaml")


def test_an_affinity_that_the_fix_empties_is_removed():
    term = "{matchExpressions: [{key: disk, operator: In, values: [hdd]}]}"
    required = f"requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{term}]}}"
    save("old.yaml", agent("tolerations:\n" + GPU))
    save("agent.yaml", agent(f"affinity:\n  nodeAffinity:\n    {required}\ntolerations:\n" + GPU))
    check("agent.yaml", "--old=old.yaml", "--fix", rules=[rule("dropped-nodes")])
    # The author's own drop is undone, and not waived with an annotation.
    assert read() == read("old.yaml")


def test_a_declared_drop_is_not_undone():
    save("old.yaml", manifest(tolerations=[exists("gpu")]))
    save("agent.yaml", manifest(annotations={"daemonguard/leaves": "taint:gpu"}))
    before = read()
    result = check("agent.yaml", "--old=old.yaml", "--fix", rules=[rule("dropped-nodes")])
    assert (read(), result.exit_code) == (before, 0)
    assert "admitted with warnings" in result.stdout


def test_a_fix_that_is_meant_to_leave_nodes_declares_that():
    save("old.yaml", agent("tolerations:\n" + GPU))
    save("agent.yaml", read("old.yaml").replace("agent:1", "agent:2"))
    rules = [rule("dropped-nodes"), rule("forbidden-toleration", taints=["gpu"], existing="deny")]
    result = check("agent.yaml", "--old=old.yaml", "--fix", rules=rules)
    assert yaml.safe_load(read())["metadata"]["annotations"] == {
        "daemonguard/leaves": "taint:gpu:NoSchedule"
    }
    assert "its pods leave nodes" in result.stderr
    assert result.exit_code == 0


@pytest.mark.parametrize(("action", "written"), [("warn", True), ("audit", False)])
def test_warnings_are_fixed_in_the_same_run_but_not_a_rule_on_trial(action, written):
    save("agent.yaml", agent())
    check("agent.yaml", "--fix", rules=[EVERYWHERE, PRIORITY | {"action": action}])
    assert "key: gpu" in read()
    assert ("system-node-critical" in read()) == written


def test_each_daemon_set_of_a_file_gets_its_own_fix():
    def text(*pods):
        return "---\n".join(map(agent, pods))

    own = "tolerations:\n- key: own\n"
    save("agent.yaml", text("", "tolerations:\n" + GPU, own, ""))
    assert check("agent.yaml", "--fix").exit_code == 0
    assert read() == text(*["tolerations:\n" + GPU] * 2, own + GPU, "tolerations:\n" + GPU)


def test_of_two_fixes_that_spoil_each_other_the_first_is_written():
    for name in "abc":
        ports = "  ports: [{containerPort: 80, hostPort: 80}]\n" * (name != "c")
        pod = f"{ports}nodeSelector: {{disk: ssd}}\n"
        save(f"{name}.yaml", agent(pod).replace("name: agent", f"name: {name}"))
    rules = [rule("required-toleration", taints=["gpu:NoSchedule"]), rule("blocked-nodes")]
    check("a.yaml", "b.yaml", "c.yaml", "--fix", rules=rules)
    assert ["key: gpu" in read(f"{name}.yaml") for name in "abc"] == [True, False, True]


@pytest.mark.parametrize("start", ["---\n", "\ufeff%YAML 1.1\n---\n", "--- # first\n---\n"])
def test_a_documents_markers_stay(start):
    save("agent.yaml", start + agent() + "...\n")
    check("agent.yaml", "--fix")
    assert read() == start + agent("tolerations:\n" + GPU) + "...\n"


def test_one_fix_serves_all_clusters_and_needs_them_all():
    save("agent.yaml", agent())
    save("policy.yaml", {"version": 1, "rules": [EVERYWHERE]})
    given = "check", "agent.yaml", "--fix", "--policy=policy.yaml"
    given += "--cluster=a=nodes.yaml", "--cluster=b=edge.yaml"
    assert daemonguard(*given).exit_code == 1
    assert read() == agent()
    save("edge.yaml", [node("edge-1", {}, "edge:NoSchedule")])
    assert daemonguard(*given).exit_code == 0
    assert read() == agent("tolerations:\n" + GPU + GPU.replace("gpu", "edge"))


def test_the_status_and_the_lines_are_those_of_the_fixed_file():
    broken = "---\n" + agent().replace("name: agent", "name: b").replace("containers", "container")
    save("agent.yaml", agent() + broken)
    fixed = check("agent.yaml", "agent.yaml", "--fix", "-ojson")
    assert read() == agent("tolerations:\n" + GPU) + broken
    again = check("agent.yaml", "agent.yaml", "-ojson")
    assert fixed.exit_code == again.exit_code == 2
    assert json.loads(fixed.stdout)["daemonSets"] == json.loads(again.stdout)["daemonSets"]
    assert again.stderr.splitlines()[0] in fixed.stderr


def test_the_mode_and_a_link_are_kept():
    save("real.yaml", agent())
    Path("real.yaml").chmod(0o640)
    Path("agent.yaml").symlink_to("real.yaml")
    check("agent.yaml", "--fix")
    assert Path("agent.yaml").is_symlink()
    assert "key: gpu" in read("real.yaml")
    assert Path("real.yaml").stat().st_mode & 0o777 == 0o640


ORIGIN = "  annotations: {config.kubernetes.io/origin: 'path: base/agent.yaml'}\n  name: agent"
SHARED = "is shared through a YAML anchor and alias"


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (agent("tolerations: &t [{key: a}]\n") + "status: {conditions: *t}\n", SHARED),
        (agent("volumes: &none []\ntolerations: *none\n"), f"spec.tolerations {SHARED}"),
        (agent("<<: {tolerations: [{key: a}]}\n"), f"spec.tolerations {SHARED}"),
        (agent().replace("agent:1", "{{ .Values.image }}"), "looks like a template"),
        (agent() + "---\nbroken: [\n", "not valid YAML"),
        ("# Source: agent/templates/ds.yaml\n" + agent(), "a list must be given whole"),
        (agent().replace("  name: agent", ORIGIN), "give the base and the patches in --source"),
        (agent("  args:\n  - |\n    a line break would be added to this"), "edited safely"),
    ],
)
def test_where_it_is_not_safe_the_fix_is_only_printed(content, why):
    save("agent.yaml", content)
    result = check("agent.yaml", "--fix")
    assert (read(), result.exit_code) == (content, 1)
    assert "- {key: gpu, operator: Exists, effect: NoSchedule}" in result.stdout
    assert "warning: team/agent was not fixed: " in result.stderr
    assert why in result.stderr


def test_an_explicit_key_is_not_removed():
    save("agent.yaml", before := agent("? tolerations\n: [{key: gpu, operator: Exists}]\n"))
    result = check("agent.yaml", "--fix", rules=[rule("forbidden-toleration", taints=["gpu"])])
    assert "cannot be edited safely" in result.stderr
    assert read() == before


def test_standard_input_utf_16_and_a_read_only_file_are_left_alone():
    Path("wide.yaml").write_text(agent(), encoding="utf-16")
    save("locked.yaml", agent())
    Path("locked.yaml").chmod(0o444)
    result = check("-", "wide.yaml", "locked.yaml", "--fix", stdin=agent())
    assert result.stderr.splitlines() == [
        "<stdin>: warning: team/agent was not fixed: it was read from standard input or a pipe",
        "wide.yaml: warning: team/agent was not fixed: the file is not UTF-8",
        "locked.yaml: warning: team/agent was not fixed: the file is read-only",
    ]
    assert Path("wide.yaml").read_text(encoding="utf-16") == read("locked.yaml") == agent()
    assert result.exit_code == 1


def test_without_the_nodes_nothing_is_written():
    save("agent.yaml", agent())
    save("policy.yaml", {"version": 1, "rules": [EVERYWHERE, PRIORITY]})
    result = daemonguard("check", "agent.yaml", "--policy=policy.yaml", "--fix")
    assert read() == agent()
    assert "could not be verified" in result.stderr


def test_a_full_disk_leaves_the_file_and_its_denial(monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    save("agent.yaml", agent())
    monkeypatch.setattr(os, "fsync", fail)
    result = check("agent.yaml", "--fix")
    assert result.stderr == "agent.yaml: error: cannot be written: No space left on device\n"
    assert (read(), result.exit_code) == (agent(), 1)
    assert sorted(it.name for it in Path().iterdir()) == ["agent.yaml", "nodes.yaml", "policy.yaml"]


def test_what_an_editor_saved_meanwhile_is_not_overwritten(monkeypatch):
    def splice_slowly(*arguments, splice=planning.spliced):
        save("agent.yaml", agent("# new\n"))
        return splice(*arguments)

    save("agent.yaml", agent())
    monkeypatch.setattr(planning, "spliced", splice_slowly)
    assert "changed since it was read" in check("agent.yaml", "--fix").stderr
    assert read() == agent("# new\n")


def test_diff_prints_only_the_diff_and_writes_nothing():
    save("agent.yaml", agent())
    result = check("agent.yaml", "--diff")
    assert result.stdout.startswith("--- a/agent.yaml\n+++ b/agent.yaml\n@@ -12,3 +12,7 @@\n")
    assert result.stdout.endswith(indent("tolerations:\n" + GPU, "+      "))
    assert "team/agent: denied" in result.stderr
    assert (read(), result.exit_code) == (agent(), 1)


@pytest.mark.parametrize("other", ["--fix", "-ojson"])
def test_diff_stands_alone(other):
    assert "takes neither" in check("agent.yaml", "--diff", other).stderr


def test_what_a_mutating_webhook_adds_is_not_written():
    added = {"for": ["team/*"], "tolerations": [exists("team")], "nodeSelector": {OS: "linux"}}
    save("policy.yaml", {"version": 1, "rules": [EVERYWHERE], "mutations": [added]})
    save("agent.yaml", agent())
    daemonguard("check", "agent.yaml", "--fix", "--policy=policy.yaml", "--snapshot=nodes.yaml")
    assert read() == agent("tolerations:\n" + GPU)


def test_a_typo_is_corrected_without_tolerating_taints_that_no_rule_asks_for():
    save("agent.yaml", agent(f"nodeSelector:\n  {OS}: linx\n"))
    check("agent.yaml", "--fix", rules=[rule("empty-coverage")])
    assert read() == agent(f"nodeSelector:\n  {OS}: linux\n")


def test_a_typo_that_loses_every_node_is_undone_though_an_old_warning_comes_back():
    save("nodes.yaml", [node("web", {"disk": "nvme"})])
    save("old.yaml", agent("nodeSelector:\n  disk: nvme\n"))
    save("agent.yaml", agent("nodeSelector:\n  disk: nvem\n"))
    rules = [rule("dropped-nodes"), rule("forbidden-nodes", nodes="linux", action="warn")]
    assert check("agent.yaml", "--old=old.yaml", "--fix", rules=rules).exit_code == 0
    assert read() == read("old.yaml")


def test_a_fix_that_leaves_nodes_says_so_if_the_old_version_is_unknown():
    save("nodes.yaml", [node("web"), node("win", {OS: "windows"})])
    rules = [rule("dropped-nodes"), rule("mixed-platforms")]
    for old in ((), ("--old=old.yaml",)):
        save("old.yaml", agent())
        save("agent.yaml", agent())
        result = check("agent.yaml", "--fix", *old, rules=rules)
        assert ("a drop if it is installed" in result.stderr) == (not old)
        assert ("daemonguard/leaves" in read()) == bool(old)


@pytest.mark.parametrize("clusters", [["a"], ["a", "b"]])
def test_an_agent_that_gains_a_toleration_is_not_confined_to_that_pool(clusters):
    rules = [rule("dropped-nodes"), rule("ineffective-placement"), PRIORITY | {"action": "warn"}]
    save("policy.yaml", {"version": 1, "rules": rules})
    save("old.yaml", agent())
    save("agent.yaml", agent("tolerations:\n" + GPU))
    flags = (
        "--old=old.yaml",
        "--policy=policy.yaml",
        *(f"--cluster={it}=nodes.yaml" for it in clusters),
    )
    result = daemonguard("check", "agent.yaml", "--fix", *flags)
    assert read() == agent(f"priorityClassName: system-node-critical\ntolerations:\n{GPU}")
    assert "disk: ssd" not in result.stdout

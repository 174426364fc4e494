from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.command_line import daemonguard
from webhook.analysis.policy_tests.loading import suite_from
from webhook.analysis.policy_tests.running import run
from webhook.checks.coverage import Coverage
from webhook.common.errors import InputError
from webhook.inputs.files.documents import read_documents
from webhook.policy.loading import load_policy

POLICY = """\
version: 1
rules:
  - {name: everywhere, check: coverage, for: [agents/*]}
  - {name: no-drops, check: dropped-nodes}
  - {name: can-start, check: blocked-nodes}
exemptions:
  - {for: [agents/legacy], reason: soon gone}
"""
HEAD = """\
version: 1
policy: policy.yaml
nodes:
  web: {count: 2, allocatable: {cpu: 1}}
  gpu-1: {taints: ["gpu:NoSchedule"]}
cases:
  - name: the case
"""
PASSING = ["daemonSet: {name: agents/a}", "expect: {verdict: deny, rules: [everywhere]}"]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policy.yaml").write_text(POLICY)


def write(*lines, head=HEAD, name="a.test.yaml"):
    """The first of the lines is line 8."""
    Path(name).write_text(head + "".join(f"    {line}\n" for line in lines))
    return name


def test_a_failure_shows_each_difference_at_its_line_and_the_findings():
    file = write(
        "daemonSet: {name: agents/a}", "expect:", "  verdict: admit", "  rules: [no-drops]"
    )
    result = daemonguard("test", file)
    assert result.exit_code == 1
    lines = result.stdout.splitlines()
    assert lines[:6] == [
        "FAIL a.test.yaml (1 of 1 case)",
        "",
        "a.test.yaml:7: failed: the case",
        "a.test.yaml:10: expected the verdict admit, got deny",
        "a.test.yaml:11: expected no-drops to fire, but it found nothing",
        "a.test.yaml:11: did not expect everywhere, which fired with the action deny",
    ]
    assert "untolerated taint gpu:NoSchedule (gpu-1)" in lines[7]
    assert lines[-1] == "1 case: 0 passed, 1 failed"


@pytest.mark.parametrize(
    ("name", "rule", "difference"),
    [
        ("agents/a", "{name: everywhere, action: warn}", "expected `action: warn`, got deny"),
        ("agents/a", "{name: everywhere, because: existing}", "expected `because: existing`"),
        ("agents/a", "{name: everywhere, nodes: [web-1]}", "lack web-1 and also have gpu-1"),
        ("agents/a", "{name: everywhere, nodes: []}", "its nodes also have gpu-1"),
        ("tools/a", "everywhere", "tools/a is not in its scope"),
        ("agents/legacy", "everywhere", "an exemption waives it"),
    ],
)
def test_each_expectation_of_a_rule_can_fail(name, rule, difference):
    file = write(f"daemonSet: {{name: {name}}}", f"expect: {{verdict: deny, rules: [{rule}]}}")
    result = daemonguard("test", file)
    assert result.exit_code == 1
    assert difference in result.stdout


@pytest.mark.parametrize(
    ("lines", "line", "cause"),
    [
        ([PASSING[0], "expct: {verdict: deny}"], 9, "did you mean expect?"),
        ([PASSING[0], "expect: {verdict: denied}"], 9, "admit, warn, deny"),
        ([PASSING[0], "expect: {verdict: deny, rules: [everwhere]}"], 9, "mean everywhere?"),
        ([PASSING[0], "expect: {verdict: deny, rules: [no-drops, no-drops]}"], 9, "twice"),
        ([PASSING[0], "expect: {verdict: deny, rules: [{name: no-drops, node: []}]}"], 9, "nodes?"),
        (
            [PASSING[0], "expect: {verdict: deny, rules: [{name: no-drops, nodes: [gpu1]}]}"],
            9,
            "there is no node called gpu1; did you mean gpu-1?",
        ),
        (["daemonSet: {name: agent}", PASSING[1]], 8, "is not namespace/name"),
        (["daemonSet: {name: a/B}", PASSING[1]], 8, "not a legal name"),
        (["daemonSet: {pod: {}}", PASSING[1]], 8, "name is required"),
        (["daemonSet: {file: gone.yaml}", PASSING[1]], 8, "there is no gone.yaml"),
        (["daemonSet: {file: policy.yaml}", PASSING[1]], 8, "no DaemonSet found"),
        (["daemonSet: {file: policy.yaml, pod: {}}", PASSING[1]], 8, "no other key"),
        (["daemonSet: {kind: DaemonSet}", PASSING[1]], 8, "apiVersion"),
        ([*PASSING, "old:", "  pod:", "    nodeSelector: {ssd: yes}"], 12, 'write "yes"'),
        ([*PASSING, "old:", "  pod:", "    toleration: []"], 12, "tolerations?"),
        ([*PASSING, "old: {pod: {containers: 3}}"], 10, "expected a list"),
        ([*PASSING, "old: {name: agents/b}"], 10, "not a version of agents/a"),
        ([*PASSING, "others:", "  - {name: agents/a}"], 11, "twice"),
        ([*PASSING, "now: tomorrow"], 10, "expected a date"),
        ([*PASSING, "nodes: {a: {taints: [gpu]}}"], 10, "needs an effect"),
        ([*PASSING, "nodes: {a: {allocatable: {memory: 1GB}}}"], 10, "1GB"),
        ([*PASSING, "nodes: {a: {allocatable: {cpu: true}}}"], 10, "cpu"),
        ([*PASSING, "nodes: {a: {count: 2}, a-2: {}}"], 10, "of this name too"),
        ([*PASSING, "nodes: {a: {count: 50000}, b: {}}"], 10, "more than 50000 nodes"),
        ([*PASSING, "snapshots: [gone.json]"], 10, "there is no gone.json"),
    ],
)
def test_bad_input_names_the_line_in_the_test_file(lines, line, cause):
    result = daemonguard("test", write(*lines))
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"a.test.yaml:{line}: error: ")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version: 1", "version: 2", "reads version 1, not 2"),
        ("version: 1", "", "version is required"),
        ("policy: policy.yaml", "", "policy is required"),
    ],
)
def test_a_file_needs_its_version_and_policy(old, new, cause):
    result = daemonguard("test", write(*PASSING, head=HEAD.replace(old, new)))
    assert result.exit_code == 2
    assert cause in result.stderr


def test_the_policy_option_replaces_the_files_own():
    Path("lenient.yaml").write_text(POLICY.replace("coverage,", "coverage, action: warn,"))
    assert daemonguard("test", write(*PASSING)).exit_code == 0
    assert daemonguard("test", "a.test.yaml", "--policy", "lenient.yaml").exit_code == 1


def test_a_folder_is_searched_for_tests_and_a_broken_one_hides_no_other():
    Path("deep/.hidden").mkdir(parents=True)
    write(*PASSING, head=HEAD.replace("policy.yaml", "../policy.yaml"), name="deep/any-name.yml")
    write("[", name="deep/.hidden/skipped.test.yaml")
    write("[", name="broken.yaml")
    result = daemonguard("test", ".")
    assert result.exit_code == 2
    assert result.stdout.splitlines() == [
        "ok   deep/any-name.yml (1 case)",
        "1 case: 1 passed; 1 path could not be run",
    ]
    assert result.stderr.startswith("broken.yaml:")


@pytest.mark.parametrize(
    ("path", "cause"),
    [(".", "no tests found"), ("empty", "no tests found"), ("policy.yaml", "this is a policy")],
)
def test_running_no_test_is_an_error(path, cause):
    Path("empty").touch()
    result = daemonguard("test", path)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_compact_nodes_have_room_for_pods_but_no_more_cpu_than_given():
    for cpu, expectation in [
        ("1", "admit"),
        ("2", "deny, rules: [{name: can-start, nodes: [web-1, web-2]}]"),
    ]:
        pod = f"{{containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]}}"
        file = write(f"daemonSet: {{name: a/a, pod: {pod}}}", f"expect: {{verdict: {expectation}}}")
        assert daemonguard("test", file).exit_code == 0


def test_a_drop_can_be_confirmed_with_the_value_that_the_failure_shows():
    new = "daemonSet: {name: a/a, pod: {nodeSelector: {kubernetes.io/hostname: web-1}}"
    rest = ["old: {}", "expect: {verdict: warn, rules: [{name: no-drops, because: confirmed}]}"]
    denied = daemonguard("test", write(new + "}", *rest))
    value = denied.stdout.partition("daemonguard/leaves: ")[2].split()[0]
    confirmed = write(f"{new}, annotations: {{daemonguard/leaves: {value}}}}}", *rest)
    assert (denied.exit_code, daemonguard("test", confirmed).exit_code) == (1, 0)


def test_a_file_with_several_daemon_sets_needs_a_name():
    manifest = (ROOT / "tests/fixtures/policy-test-v1-agent.yaml").read_text()
    Path("two.yaml").write_text(f"{manifest}---\n{manifest.replace('agent', 'other')}")
    unnamed = daemonguard("test", write("daemonSet: {file: two.yaml}", PASSING[1]))
    assert "pick one with name" in unnamed.stderr
    named = write("daemonSet: {file: two.yaml, name: agents/other}", PASSING[1])
    assert daemonguard("test", named).exit_code == 0


def test_a_check_that_breaks_fails_the_case_whatever_the_verdict(monkeypatch):
    monkeypatch.setattr(Coverage, "findings", lambda *_: 1 / 0)
    result = daemonguard("test", write(PASSING[0], "expect: {verdict: warn}"))
    assert result.exit_code == 1
    assert "everywhere broke: ZeroDivisionError" in result.stdout


def test_a_case_name_cannot_control_the_terminal():
    file = write(*PASSING, head=HEAD.replace("the case", r'"a\e[2Jb"'))
    assert r"a\x1b[2Jb" in daemonguard("test", "-v", file).stdout


def mutations(value):
    """The value, with one part at a time replaced by something of another type."""
    yield from (None, 3, "a/b", [], {})
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: each} for each in mutations(part))
    elif isinstance(value, list):
        for at, part in enumerate(value):
            yield from ([*value[:at], each, *value[at + 1 :]] for each in mutations(part))


def test_no_wrong_type_anywhere_in_a_test_file_causes_a_traceback():
    frozen = ROOT / "tests/fixtures/policy-test-v1.yaml"
    [document] = read_documents(str(frozen))
    policy, refused = load_policy(frozen.with_name("policy-v1.yaml")), 0
    for value in mutations(document.value):
        try:
            suite = suite_from(document.with_value(value), policy)
        except InputError:
            refused += 1
        else:
            assert not any(run(case).result.faults for case in suite.cases)
    assert refused > 100

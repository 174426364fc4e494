"""`check --source`: findings and fixes go to the field that a rendered value came from."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support.command_line import daemonguard
from tests.support.judging import OS, affinity, exists, expression, manifest, node, rule

GPU = "{key: gpu, operator: Exists, effect: NoSchedule}"
OWN = "{key: own, operator: Exists}"
EVERYWHERE = rule("coverage", min="100%")


@pytest.fixture(autouse=True)
def _in_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [node("web-1", {"disk": "hdd"}), node("gpu-1", {"disk": "ssd"}, "gpu:NoSchedule")]
    Path("nodes.json").write_text(json.dumps(nodes))
    Path("src").mkdir()


def source(text, name="values.yaml"):
    Path("src", name).write_text(text)
    return Path("src", name)


def check(*arguments, rendered=None, rules=(EVERYWHERE,)):
    Path("policy.json").write_text(json.dumps({"version": 1, "rules": list(rules)}))
    rendered = rendered or [manifest(tolerations=[yaml.safe_load(OWN)])]
    given = "--policy=policy.json", "--snapshot=nodes.json", "--source=src", *arguments
    return daemonguard("check", "-", *given, stdin=yaml.safe_dump_all(rendered))


VALUES = f"""\
# Settings of the agent.
banner: "{{{{ .Release.Name }}}}"
controller:
  tolerations: [{{key: other}}]
agents:
  tolerations:
    - {OWN}  # ours
"""


def test_the_finding_and_the_fix_point_at_the_values():
    source(VALUES)
    result = check()
    assert "src/values.yaml:6: error: team/agent would" in result.stdout
    assert "fix: replace agents.tolerations (src/values.yaml:6) with:" in result.stdout
    assert f"- {GPU}  # new" in result.stdout


def test_the_fix_is_written_there_and_the_verdict_stands_until_it_is_rendered():
    values = source(VALUES)
    assert f"+    - {GPU}\n" in check("--diff").stdout
    assert values.read_text() == VALUES
    result = check("--fix")
    assert values.read_text() == f"{VALUES}    - {GPU}\n"
    assert result.stderr == (
        "src/values.yaml:6: fixed: team/agent, for coverage; render it and check again\n"
    )
    assert result.exit_code == 1


@pytest.mark.parametrize(
    "text",
    [
        "kind: HelmRelease\nspec:\n  values:\n    daemonset: {tolerations: [LIST]}\n",
        "kind: Collector\nspec:\n  nodes:\n  - name: a\n    extraTolerations: [LIST]\n",
        "- op: add\n  path: /spec/template/spec/tolerations\n  value: [LIST]\n",
        '{"agent": {"tolerations": [LIST]}}\n',
    ],
)
def test_a_release_an_operators_resource_and_a_patch_are_sources_too(text):
    file = source(text.replace("LIST", json.dumps(yaml.safe_load(OWN))))
    check("--fix")
    assert yaml.safe_load(file.read_text()) == yaml.safe_load(text.replace("LIST", f"{OWN}, {GPU}"))


def test_what_the_chart_adds_is_left_to_the_chart():
    values = source(f"tolerations: [{OWN}]\nnodeSelector: {{{OS}: linx}}\n")
    pod = {"nodeSelector": {OS: "linx", "disk": "hdd"}}
    pod["tolerations"] = [exists("charts"), yaml.safe_load(OWN)]
    rules = [rule("empty-coverage"), rule("required-toleration", taints=["gpu:NoSchedule"])]
    check("--fix", rendered=[manifest(**pod)], rules=rules)
    assert values.read_text() == f"tolerations: [{OWN}, {GPU}]\nnodeSelector: {{{OS}: linux}}\n"


def test_a_fix_of_what_the_chart_adds_is_not_written():
    values = source(text := f"tolerations: [{OWN}]\n")
    rendered = [manifest(tolerations=[exists("gpu"), yaml.safe_load(OWN)])]
    result = check("--fix", rendered=rendered, rules=[rule("forbidden-toleration", taints=["gpu"])])
    assert "that tolerations (src/values.yaml:1) does not set" in result.stderr
    assert values.read_text() == text


def test_an_emptied_list_stays_so_that_the_charts_default_does_not_return():
    values = source(f"tolerations:\n- {OWN}\nimage: a\n")
    check("--fix", rules=[rule("forbidden-toleration", taints=["own"])])
    assert values.read_text() == "tolerations: []\nimage: a\n"


def test_an_affinity_is_corrected_in_place():
    written = affinity([expression(OS, "In", "linx")])
    values = source(text := yaml.safe_dump({"agent": {"affinity": written}}))
    check("--fix", rendered=[manifest(affinity=written)], rules=[rule("empty-coverage")])
    assert values.read_text() == text.replace("linx", "linux")


def test_of_several_fields_that_fit_all_are_named_and_none_is_written():
    files = [source(f"tolerations: [{OWN}]\n", name) for name in ("a.yaml", "b.yaml")]
    for options in ((), ("--fix",)):
        result = check(*options)
        assert "any of tolerations (src/a.yaml:1), tolerations (src/b.yaml:1)" in result.stderr
        assert "replace spec.template.spec.tolerations" in result.stdout
    assert {file.read_text() for file in files} == {f"tolerations: [{OWN}]\n"}


@pytest.mark.parametrize(
    "text",
    [
        f"taints: [{OWN}]\n",
        f"kind: Deployment\nspec: {{template: {{spec: {{tolerations: [{OWN}]}}}}}}\n",
        yaml.safe_dump(manifest("team/other", tolerations=[yaml.safe_load(OWN)])),
        "# Source: chart/templates/a.yaml\n"
        + yaml.safe_dump(manifest(tolerations=[yaml.safe_load(OWN)])),
        "tolerations: []\n",
        "tolerations: {{ toYaml .Values.tolerations | nindent 2 }\n",
    ],
)
def test_if_no_field_fits_it_is_as_without_a_source(text):
    file = source(text)
    result = check("--fix")
    assert "it was read from standard input" in result.stderr
    assert (file.read_text(), result.exit_code) == (text, 1)


def test_an_empty_field_is_known_by_what_stands_beside_it():
    values = source("a: {tolerations: []}\nb: {tolerations: [], nodeSelector: {disk: ssd}}\n")
    rendered = [manifest(nodeSelector={"disk": "ssd"})]
    check(
        "--fix", rendered=rendered, rules=[rule("required-toleration", taints=["gpu:NoSchedule"])]
    )
    assert values.read_text() == (
        f"a: {{tolerations: []}}\nb: {{tolerations: [{GPU}], nodeSelector: {{disk: ssd}}}}\n"
    )


def test_a_base_gets_a_field_that_it_lacks():
    base = source(yaml.safe_dump(manifest("team/agent")), "base.yaml")
    check("--fix", rendered=[manifest("team/prod-agent")])
    pod = yaml.safe_load(base.read_text())["spec"]["template"]["spec"]
    assert pod["tolerations"] == [yaml.safe_load(GPU)]


@pytest.mark.parametrize(("scope", "written"), [("team/*", True), ("team/a", False)])
def test_a_field_that_feeds_two_daemon_sets_is_written_only_if_both_need_it(scope, written):
    values = source(f"tolerations: [{OWN}]\n")
    rendered = [manifest(f"team/{name}", tolerations=[yaml.safe_load(OWN)]) for name in "ab"]
    result = check("--fix", rendered=rendered, rules=[EVERYWHERE | {"for": [scope]}])
    assert values.read_text().count("gpu") == written
    assert ("may also be the source of team/b" in result.stderr) != written


def test_a_denial_is_fixed_though_a_warnings_field_has_no_source():
    values = source(VALUES)
    priority = rule("required-priority-class", oneOf=["system-node-critical"], action="warn")
    result = check("--fix", rules=[EVERYWHERE, priority])
    assert GPU in values.read_text()
    assert "no field of --source fits its priorityClassName" in result.stderr


def test_an_error_in_a_rendered_field_points_at_its_source():
    source("a: b\ntolerations:\n- key: a\n  operator: exists\n")
    result = check(rendered=[manifest(tolerations=[{"key": "a", "operator": "exists"}])])
    assert result.stderr.startswith("src/values.yaml:4: error: ")


def test_a_source_that_is_named_outright_must_be_readable():
    broken = source("a: [\n")
    for path in (broken, "missing.yaml"):
        result = check(f"--source={path}")
        assert (result.exit_code, result.stderr.startswith(str(path))) == (2, True)

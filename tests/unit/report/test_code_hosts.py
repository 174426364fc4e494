"""SARIF, GitHub's annotations and GitLab's Code Quality, held to what those hosts read."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support.command_line import daemonguard
from tests.support.judging import exists, manifest, node, nodes, rule, write

FLEET = [node("web"), node("batch", {}, "batch:NoSchedule")]
HOSTILE = "::error::a\n  ::stop-commands::b ##[error]c 100%0A <img src=x> @all [d](e) {0}"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("fleet.yaml"), *FLEET)
    write(Path("bad.yaml"), manifest("team/bad"))
    Path("broken.yaml").write_text("a: b\nc: [")
    with_rules(rule("coverage"))


def with_rules(*rules, **sections):
    write(Path("policy.yaml"), {"version": 1, "rules": list(rules), **sections})


def check(output, *arguments, stdin=None):
    flags = "--policy=policy.yaml", "--snapshot=fleet.yaml", "-o", output
    return daemonguard("check", *flags, *arguments, stdin=stdin)


def sarif(*arguments, stdin=None):
    return json.loads(check("sarif", *arguments, stdin=stdin).stdout)["runs"][0]


def gitlab(*arguments, stdin=None):
    return json.loads(check("gitlab", *arguments, stdin=stdin).stdout)


def commands(output):
    """What the runner of GitHub Actions takes for commands: name, properties and message."""
    found = []
    for line in re.split("[\r\n]", output):
        if match := re.match(r"\s*::(\S*?)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in (match[2] or "").split(",") if pair)
            found.append((match[1], {key: unquote(it) for key, it in pairs}, unquote(match[3])))
        elif "##[" in line:
            found.append((line, {}, ""))
    return found


def uri(result):
    return result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]


def test_every_format_points_at_the_same_line():
    [finding] = json.loads(check("json", "./bad.yaml").stdout)["daemonSets"][0]["findings"]
    line = finding["line"]
    text = Path(finding["file"]).read_text().splitlines()[line - 1]
    assert text == "    spec:"
    [(level, properties, message)] = commands(check("github", "./bad.yaml").stdout)
    assert level == "error"
    assert properties == {"file": "bad.yaml", "line": str(line), "title": "coverage"}
    assert "\nfix: add to spec.template.spec.tolerations:\n  - {key: batch" in message
    [entry] = gitlab("./bad.yaml")
    assert entry["location"] == {"path": "bad.yaml", "lines": {"begin": line}}
    assert (entry["check_name"], entry["severity"]) == ("coverage", "blocker")
    [result] = sarif("./bad.yaml")["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "bad.yaml"},
        "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 10},
    }


def test_paths_start_at_the_repositorys_root(monkeypatch):
    Path(".git").mkdir()
    Path("deploy").mkdir()
    for name in ("bad.yaml", "fleet.yaml", "policy.yaml"):
        Path(name).rename(f"deploy/{name}")
    monkeypatch.chdir("deploy")
    assert gitlab(Path("bad.yaml").absolute())[0]["location"]["path"] == "deploy/bad.yaml"
    assert uri(sarif("bad.yaml")["results"][0]) == "deploy/bad.yaml"


def test_with_no_file_to_point_at_the_rule_stands_in_where_a_place_is_required():
    text = Path("bad.yaml").read_text()
    assert uri(sarif("-", stdin=text)["results"][0]) == "policy.yaml"
    assert gitlab("-", stdin=text)[0]["location"]["path"] == "policy.yaml"
    assert commands(check("github", "-", stdin=text).stdout)[0][1] == {"title": "coverage"}


def test_an_exempt_finding_opens_no_alert():
    with_rules(rule("coverage"), exemptions=[{"for": ["team/*"], "reason": "known"}])
    assert "exempt: known" in check("text", "bad.yaml").stdout
    assert sarif("bad.yaml")["results"] == gitlab("bad.yaml") == []
    assert commands(check("github", "bad.yaml").stdout) == []


def test_a_bad_manifest_is_a_result_and_does_not_void_the_denial_beside_it():
    run = sarif("broken.yaml", "bad.yaml")
    assert run["invocations"][0]["executionSuccessful"]
    assert [(uri(it), it["level"]) for it in run["results"]] == [
        ("bad.yaml", "error"),
        ("broken.yaml", "error"),
    ]
    assert {it["ruleId"] for it in run["results"]} == {
        it["id"] for it in run["tool"]["driver"]["rules"]
    }
    assert not sarif("broken.yaml")["invocations"][0]["executionSuccessful"]
    assert gitlab("broken.yaml")[0]["location"]["path"] == "broken.yaml"
    assert commands(check("github", "broken.yaml").stdout)[0][1]["file"] == "broken.yaml"


def test_sarif_has_descriptions_doubled_braces_and_the_caveats_in_its_messages():
    with_rules(rule("coverage", message="{}" * 450), rule("dropped-nodes"))
    run = sarif("bad.yaml")
    for each in run["tool"]["driver"]["rules"]:
        assert 0 < len(each["fullDescription"]["text"]) <= 1024
    text = run["results"][0]["message"]["text"]
    assert "- {{key: batch, operator: Exists, effect: NoSchedule}}" in text
    assert "not evaluated: whether an update drops nodes" in text


def test_github_is_left_its_own_line_hash_unless_that_would_merge_two_findings():
    def given(run):
        return [
            "primaryLocationLineHash" in found["partialFingerprints"] for found in run["results"]
        ]

    write(Path("other.yaml"), manifest("team/other"))
    assert given(sarif("bad.yaml", "other.yaml")) == [False, False]
    both = "\n---\n".join(Path(name).read_text() for name in ("bad.yaml", "other.yaml"))
    assert given(sarif("-", stdin=both)) == [False, True]


def test_fingerprints_are_unique_and_outlast_changes_of_lines_and_counts():
    def fingerprints():
        results = sarif("bad.yaml", "copy.yaml")["results"]
        hashes = [it["partialFingerprints"]["finding/v1"] for it in results]
        return hashes + [it["fingerprint"] for it in gitlab("bad.yaml", "copy.yaml")]

    write(Path("copy.yaml"), manifest("team/bad"))
    before = fingerprints()
    assert len(set(before)) == 4
    write(Path("fleet.yaml"), *FLEET, *nodes("batch", 3, {}, "batch:NoSchedule"))
    write(
        Path("bad.yaml"), manifest("team/fine", tolerations=[exists("batch")]), manifest("team/bad")
    )
    assert fingerprints() == before


def test_past_githubs_limits_the_rest_is_counted_and_in_the_log():
    with_rules(rule("coverage", message="\n".join(["advice " * 100] * 9)))
    write(Path("bad.yaml"), *(manifest(f"team/agent-{number}") for number in range(13)))
    result = check("github", "bad.yaml")
    found = commands(result.stdout)
    assert (result.exit_code, len(found)) == (1, 10)
    assert len(found[0][2]) == 4096
    assert found[-1][2] == "4 more errors are in this step's log"
    assert "error: team/agent-12 would run on" in result.stdout


@pytest.mark.parametrize("output", ["text", "json", "markdown", "sarif", "gitlab", "github"])
def test_users_text_is_no_workflow_command_on_either_stream(output):
    with_rules(rule("coverage", message=HOSTILE), message=HOSTILE)
    name = " ::notice title=a,b::##[x]%.yaml"
    write(Path(name), *(manifest(f"team/agent-{number}") for number in range(11)))
    result = check(output, name, "::warning::missing", "##[group]missing")
    found = commands(result.stdout)
    assert "stop-commands" in result.stdout
    assert (result.stderr.count("missing"), commands(result.stderr)) == (2, [])
    assert [level for level, _, _ in found] == (["error"] * 10 if output == "github" else [])
    if output == "github":
        assert found[0][1].keys() == {"file", "line", "title"}
        assert "100%0A" in found[0][2]
    elif output == "json":
        assert json.loads(result.stdout)["daemonSets"][0]["message"] == HOSTILE


def test_nor_is_a_files_name_that_is_taken_for_an_option():
    result = check("github", "--##[error]a.yaml")
    assert ("a.yaml" in result.stderr, commands(result.stderr)) == (True, [])


def test_users_text_is_no_tag_mention_or_link():
    with_rules(rule("coverage", message=HOSTILE))
    assert "< img src=x> @ all [d] (e)" in gitlab("bad.yaml")[0]["description"]
    assert "[d] (e) {{0}}" in sarif("bad.yaml")["results"][0]["message"]["text"]


def test_an_audit_points_into_the_snapshot():
    def audit(output):
        flags = "--policy=policy.yaml", "--snapshot=fleet.yaml", "--snapshot=bad.yaml"
        return daemonguard("audit", *flags, "-o", output).stdout

    with_rules(rule("coverage", action="warn"))
    assert [it[:2] for it in commands(audit("github"))] == [
        ("warning", {"file": "bad.yaml", "line": "1", "title": "coverage"})
    ]
    [entry] = json.loads(audit("gitlab"))
    assert (entry["severity"], entry["location"]["path"]) == ("minor", "bad.yaml")

"""Every format of `audit` says what it is of, and keeps users' text as text."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.audited import EVERYWHERE, daemon_set, files, node, policy
from tests.support.command_line import daemonguard
from webhook import __version__

RUNNING = {"name": "edr", "check": "running", "for": ["default/agent"]}
FARGATE = node("fargate", **{"eks.amazonaws.com/compute-type": "fargate"})
TAKEN = "2020-02-03T04:05:06Z"
FORMATS = ("json", "sarif", "markdown", "policyreport")


def namespace(name, uid=""):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "uid": uid}}


OBJECTS = [node("a"), FARGATE, namespace("kube-system", "uid-1"), daemon_set(status=(2, 2, 2, 0))]


@pytest.fixture
def run(tmp_path):
    def output(command, objects, *flags, text=None):
        text = None if command == "snapshot" else text or policy(RUNNING)
        options = files(tmp_path, objects, text)
        if "daemonguard" in objects[0]:  # A whole snapshot, which no other List may wrap.
            (tmp_path / "snapshot.json").write_text(json.dumps(objects[0]))
        return daemonguard(command, *options, *flags).stdout

    return output


def stamped(run, objects=OBJECTS, at=TAKEN):
    snapshot = json.loads(run("snapshot", objects, "--cluster-name=prod-1"))
    snapshot["daemonguard"]["cluster"]["takenAt"] = at
    return snapshot


def cluster_of(run, *objects, flags=()):
    return json.loads(run("audit", objects, "-ojson", *flags))["cluster"]


@pytest.mark.parametrize("form", FORMATS)
def test_a_report_has_the_snapshots_facts_and_not_todays_date(run, form):
    digest = json.loads(run("audit", OBJECTS, "-ojson"))["policy"]["digest"]
    output = run("audit", [stamped(run)], "-o", form)
    assert all(fact in output for fact in ("prod-1", "uid-1", TAKEN, digest[:19], __version__))
    assert f"{datetime.now(UTC):%Y-%m-%d}" not in output


def test_what_is_not_known_is_null_or_said(run):
    assert cluster_of(run, node("a"), daemon_set()) == {"name": None, "id": None, "takenAt": None}
    assert "date unknown" in run("audit", OBJECTS, "-omarkdown")
    assert "timestamp" not in run("audit", OBJECTS, "-opolicyreport")


def test_only_a_stamp_dates_a_snapshot_and_it_is_never_moved(run):
    assert "takenAt" not in run("snapshot", OBJECTS)
    assert cluster_of(run, json.loads(run("snapshot", OBJECTS, "--stamp")))["takenAt"]
    for flags in ([], ["--stamp"]):
        again = json.loads(run("snapshot", [stamped(run)], *flags))
        assert cluster_of(run, again) == {"name": "prod-1", "id": "uid-1", "takenAt": TAKEN}


def test_the_option_names_the_cluster_over_the_snapshot(run):
    assert cluster_of(run, stamped(run), flags=["--cluster-name=b"])["name"] == "b"


def test_several_files_are_as_old_as_the_oldest_and_undated_if_one_is(run, tmp_path):
    def taken_at(*contents):
        paths = [tmp_path / f"{number}.json" for number, _ in enumerate(contents)]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(json.dumps(content))
        (tmp_path / "p.yaml").write_text(policy(RUNNING))
        flags = [f"--policy={tmp_path / 'p.yaml'}", *(f"--snapshot={each}" for each in paths)]
        result = daemonguard("audit", "-ojson", *flags)
        return json.loads(result.stdout)["cluster"]["takenAt"]

    assert taken_at(stamped(run), stamped(run, at="2024-01-01T00:00:00Z")) == TAKEN
    assert taken_at(stamped(run), node("b")) is None


def test_ages_go_by_the_stamp(run):
    young = node("young", "node.cilium.io/agent-not-ready:NoSchedule")
    created = datetime.fromisoformat(TAKEN) - timedelta(minutes=1)
    young["metadata"]["creationTimestamp"] = created.isoformat()
    objects = [*OBJECTS, young]
    then, now = (run("audit", each, "-ojson") for each in ([stamped(run, objects)], objects))
    assert [("stuck-taint" in each, "too-few" in each) for each in (then, now)] == [
        (False, False),
        (True, True),
    ]


def test_the_digest_follows_what_a_policy_says_and_not_how(run):
    def digest(text):
        return json.loads(run("audit", OBJECTS, "-ojson", text=text))["policy"]["digest"]

    as_yaml = "# ours\r\nrules:\r\n- {check: coverage, name: everywhere}\r\nversion: 1\r\n"
    assert digest(policy(EVERYWHERE)) == digest(as_yaml) != digest(policy(EVERYWHERE | {"min": 1}))


def test_a_narrowed_audit_says_so(run):
    flags = "--rule=edr", "-n", "default"
    scope = json.loads(run("audit", OBJECTS, "-ojson", *flags))["scope"]
    assert scope == {"namespace": "default", "rules": ["edr"]}
    assert "only the rules edr; only the namespace default" in run(
        "audit", OBJECTS, "-omarkdown", *flags
    )


def test_a_coverage_rule_too_shows_its_size_and_who_is_left_out(run):
    pools = {"big": {"labels": {"size": "big"}, "taints": ["big=1:NoSchedule"]}}
    report = json.loads(run("audit", OBJECTS, "-ojson", text=policy(EVERYWHERE, pools=pools)))
    [required] = report["requiredSets"]
    assert (required["size"], required["running"]) == (1, None)
    assert [(it["code"], it["nodes"]) for it in required["leftOut"]] == [("virtual", ["fargate"])]
    assert report["declaredPools"] == [{"name": "big", **pools["big"]}]
    assert "| 1 | `labelled as virtual` | `fargate` |" in run("audit", OBJECTS, "-omarkdown")


def test_users_text_stays_inside_code_in_markdown(run):
    odd = "<b>x</b> | [y](z) \\| ``` @all\n# title `"
    text = policy(RUNNING | {"message": odd})
    output = run(
        "audit",
        [node(odd), daemon_set(status=(0, 0, 0, 0), nodeName="b")],
        "-omarkdown",
        f"--cluster-name={odd}",
        text=text,
    )
    assert output.count("<b>") >= 3
    prose = re.sub(r"(?ms)^(`{3,})text\n.*?^\1$", "", output)
    for table in re.findall(r"(?m)(?:^\|.*\n)+", prose):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1
    prose = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", prose)
    assert not re.search(r"<b>|\]\(|@all|# title", prose)


class TestPolicyReports:
    def reports(self, run, objects, *rules, **fields):
        return json.loads(run("audit", objects, "-opolicyreport", text=policy(*rules, **fields)))[
            "items"
        ]

    def test_each_rule_has_a_result_and_only_a_judged_one_passes(self, run):
        rules = [
            RUNNING,
            EVERYWHERE,
            EVERYWHERE | {"name": "warns", "action": "warn"},
            EVERYWHERE | {"name": "waived"},
            {"name": "drops", "check": "dropped-nodes"},
            {"name": "blanket", "check": "blanket-toleration"},
        ]
        exemptions = [{"for": ["*"], "rules": ["waived"], "reason": "r"}]
        objects = [node("a"), node("gpu", "gpu:NoSchedule"), daemon_set()]
        [report] = self.reports(run, objects, *rules, exemptions=exemptions)
        words = [each["result"] for each in report["results"]]
        assert words == ["error", "fail", "warn", "skip", "skip", "pass"]
        assert report["summary"] == {"pass": 1, "fail": 1, "warn": 1, "error": 1, "skip": 2}

    def test_a_results_id_does_not_move_with_the_counts(self, run):
        def result(count):
            nodes = [node(f"gpu-{number}", "gpu:NoSchedule") for number in range(count)]
            return self.reports(run, [*nodes, daemon_set()], EVERYWHERE)[0]["results"][0]

        assert result(1)["message"] != result(2)["message"]
        assert result(1)["properties"]["resultID"] == result(2)["properties"]["resultID"]

    def test_an_absent_agent_gets_a_legal_name_in_a_namespace_that_exists(self, run):
        rule = RUNNING | {"for": ["*/edr", "gone/edr", "security/edr-*"]}
        reports = self.reports(run, [*OBJECTS, namespace("security")], rule)
        places = [(each["metadata"]["namespace"], each["metadata"]["name"]) for each in reports]
        assert [each for each, _ in places] == ["kube-system", "kube-system", "security"]
        assert len({name for _, name in places if re.fullmatch(r"[a-z0-9-]+", name)}) == 3


def test_the_evidence_of_an_absent_agent_names_it(run):
    objects = [node("a"), daemon_set("other", status=(1, 1, 1, 0))]
    assert "| `edr` | `default/agent` | `all` | 1 | 0 |" in run("audit", objects, "-omarkdown")
    assert "there is no default/agent to run on the 1 node" in run("audit", objects, "-ohtml")

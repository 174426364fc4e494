import json

import pytest

from tests.support.audited import (
    EVERYWHERE,
    EXAMPLE,
    SILENT,
    daemon_set,
    files,
    node,
    pod,
    policy,
    tolerating,
)
from tests.support.command_line import daemonguard

WEB, GPU = node("web", pool="web"), node("gpu", "gpu:NoSchedule", pool="gpu")
DRAINING = node("old", "karpenter.sh/disrupted:NoSchedule", pool="web")
FARGATE = node("fargate", "virtual:NoSchedule", **{"eks.amazonaws.com/compute-type": "fargate"})


@pytest.fixture
def audit(tmp_path):
    """Returns the JSON, once it has seen that the text and the page say all that it does."""

    def audited(objects, *rules, flags=(), **fields):
        arguments = ["audit", *files(tmp_path, objects, policy(*rules, **fields)), *flags]
        result, text, page = (
            daemonguard(*arguments, "-v", "-o", form) for form in ("json", "text", "html")
        )
        assert result.exit_code == text.exit_code == page.exit_code
        report = json.loads(result.stdout)
        for entry in [report, *report["daemonSets"]]:
            for each in entry["observations"] + entry.get("findings", []):
                headline = each["message"].splitlines()[0].split(" ", 1)[1]
                assert headline in text.stdout
                assert headline in page.stdout
        return (
            report
            | {"exit": result.exit_code, **report["daemonSets"][0]}
            | {"leftovers": [(each["code"], each["message"]) for each in report["observations"]]}
        )

    return audited


def observed(report):
    return {each["code"]: each["nodes"] for each in report["observations"]}


def gaps(report):
    return [(each["state"], *each["nodes"]) for each in report["gaps"]]


class TestExpectedNodes:
    def test_are_a_rules_set_though_the_template_does_not_select_it(self, audit):
        report = audit([WEB, GPU, FARGATE, daemon_set(nodeSelector={"pool": "web"})], EVERYWHERE)
        assert (report["exit"], report["verdict"]) == (1, "deny")
        assert gaps(report) == [("missed", "gpu")]
        assert report["counts"] == {
            "expected": 2,
            "covered": 1,
            "desired": 1,
            "missed": 1,
            "blocked": 0,
        }

    @pytest.mark.parametrize("rule", [{"min": "50%"}, {"nodes": "web"}])
    def test_are_no_more_than_a_rule_is_content_with(self, audit, rule):
        report = audit([WEB, GPU, daemon_set()], EVERYWHERE | rule, nodeSets={"web": "pool=web"})
        assert (report["exit"], gaps(report)) == (0, [])

    def test_with_no_rule_are_the_real_nodes_that_it_selects(self, audit):
        windows = node("win", "os:NoSchedule", **{"kubernetes.io/os": "windows"})
        agent = daemon_set(nodeSelector={"kubernetes.io/os": "linux"})
        report = audit([WEB, GPU, FARGATE, windows, agent], SILENT)
        assert (report["exit"], observed(report)) == (0, {"missed": ["gpu"]})
        # Nobody has said that it may use the GPU pool.
        assert report["observations"][0]["fix"] is None

    @pytest.mark.parametrize(
        ("selector", "missed"), [({}, []), ({"kubernetes.io/os": "windows"}, [("missed", "win")])]
    )
    def test_are_windows_ones_only_if_it_means_them(self, audit, selector, missed):
        windows = node("win", "os=windows:NoSchedule", **{"kubernetes.io/os": "windows"})
        assert gaps(audit([WEB, windows, daemon_set(nodeSelector=selector)], SILENT)) == missed

    def test_get_no_fix_that_breaks_a_rule(self, audit):
        rule = {"name": "no-gpu", "check": "forbidden-toleration", "taints": ["gpu"]}
        [missed] = audit([WEB, GPU, daemon_set()], rule)["observations"]
        assert missed["fix"] is None

    def test_are_never_forbidden_ones(self, audit):
        rule = {"name": "off-gpu", "check": "forbidden-nodes", "nodes": "gpu"}
        sets = {"nodeSets": {"gpu": "pool=gpu"}}
        assert gaps(audit([WEB, GPU, daemon_set()], rule, **sets)) == []
        trespasser = daemon_set(tolerations=tolerating("gpu"))
        assert gaps(audit([WEB, GPU, trespasser], rule, **sets)) == [("unwanted", "gpu")]

    def test_leave_out_nodes_that_are_still_joining(self, audit):
        joining = node("new", "karpenter.sh/unregistered:NoExecute", "gpu:NoSchedule")
        assert audit([WEB, joining, daemon_set()], EVERYWHERE)["counts"]["expected"] == 1

    def test_are_still_missed_under_an_exemption(self, audit):
        exemptions = [{"for": ["default/agent"], "reason": "later"}]
        report = audit([WEB, GPU, daemon_set()], EVERYWHERE, exemptions=exemptions)
        assert (report["exit"], gaps(report)) == (0, [("missed", "gpu")])


class TestObservations:
    def test_a_temporary_taint_is_no_gap(self, audit):
        report = audit([WEB, DRAINING, daemon_set()], EVERYWHERE)
        assert (report["exit"], observed(report)) == (0, {"waiting": ["old"]})

    def test_blocked_nodes_show_though_no_rule_asks(self, audit):
        report = audit([WEB, node("tiny", cpu="1"), daemon_set(cpu="2")], SILENT)
        assert observed(report) == {"blocked": ["tiny"]}

    @pytest.mark.parametrize(("misscheduled", "nodes"), [(0, None), (1, None), (2, ["gpu"])])
    def test_a_pod_on_a_draining_node_is_not_lost_for_good(self, audit, misscheduled, nodes):
        agent = daemon_set(status=(1, 1, 1, misscheduled))
        report = audit([WEB, GPU, DRAINING, FARGATE, agent], SILENT)
        assert observed(report).get("stranded") == nodes

    @pytest.mark.parametrize(
        ("status", "codes"),
        [
            ((1, 1, 1, 0), []),
            ((2, 2, 2, 0), ["status-differs"]),
            ((1, 0, 0, 0), ["pods-missing"]),
            ((1, 1, 0, 0), ["pods-not-ready"]),
            ((1, 1, 1, 1), ["pods-misscheduled"]),
        ],
    )
    def test_the_status_is_held_against_the_prediction(self, audit, status, codes):
        assert [*observed(audit([WEB, daemon_set(status=status)], SILENT))] == codes

    @pytest.mark.parametrize(("updated", "is_blamed"), [(1, True), (2, False)])
    def test_a_pending_pod_is_put_down_to_a_rollout_only_during_one(
        self, tmp_path, updated, is_blamed
    ):
        agent = daemon_set(status=(2, 2, 1, 0))
        agent["status"]["updatedNumberScheduled"] = updated
        objects = [WEB, node("slow"), pod("web"), pod("slow", "Pending"), agent]
        text = daemonguard("audit", *files(tmp_path, objects, policy(SILENT))).stdout
        assert ("1 pending: a rollout is not finished" in text) == is_blamed

    def test_pods_are_held_against_the_prediction(self, audit):
        nodes = [WEB, GPU, node("bare"), node("slow"), node("failed")]
        pods = [pod("web"), pod("gpu"), pod("slow", "Pending"), pod("failed", "Failed")]
        others = [pod("bare", of="other"), pod("deleted-node")]
        assert observed(audit([*nodes, *pods, *others, daemon_set()], EVERYWHERE)) == {
            "stranded": ["gpu"],
            "pods-missing": ["bare", "failed"],
            "pods-pending": ["slow"],
            "pods-not-ready": ["web"],
            "pods-misscheduled": ["gpu"],
        }


class TestLeftovers:
    def test_a_name_that_matches_nothing_gets_a_suggestion(self, audit):
        rule = EVERYWHERE | {"for": ["default/agents", "default/agent", "gone/*"]}
        [(code, message)] = audit([WEB, daemon_set()], rule)["leftovers"]
        assert code == "unmatched-name"
        assert message.endswith("default/agents, which does not exist; did you mean default/agent?")

    @pytest.mark.parametrize(
        ("sections", "codes"),
        [
            ({"nodeSets": {"ours": "pool=web"}}, []),
            ({"nodeSets": {"ours": "pool=wbe"}}, ["empty-node-set"]),
            ({"pools": {"big": {"labels": {"kubernetes.io/os": "linux"}}}}, []),
            ({"pools": {"big": {"labels": {"pool": "big"}}}}, ["unlabelled-pool"]),
        ],
    )
    def test_sets_and_pools_that_do_not_fit_the_cluster(self, audit, sections, codes):
        report = audit([WEB, daemon_set()], EVERYWHERE, **sections)
        assert [code for code, _ in report["leftovers"]] == codes

    @pytest.mark.parametrize(
        ("nodes", "exemption", "codes"),
        [
            ([GPU], {}, []),
            ([GPU], {"expires": "2020-01-01"}, ["exemption-expired"]),
            ([GPU], {"for": ["default/agent", "default/gone"]}, ["unmatched-name"]),
            ([GPU], {"for": ["other/*"]}, ["exemption-unneeded"]),
            ([], {}, ["exemption-unneeded"]),
            ([], {"users": ["on-call"]}, []),
            ([], {"groups": ["on-call"]}, []),
            ([], {"groups": ["on-call"], "expires": "2020-01-01"}, ["exemption-expired"]),
            ([], {"rules": ["drops"]}, []),
        ],
    )
    def test_an_exemption_is_unneeded_only_if_an_audit_can_tell(
        self, audit, nodes, exemption, codes
    ):
        drops = {"name": "drops", "check": "dropped-nodes"}
        exemptions = [{"for": ["default/agent"], "reason": "for now", **exemption}]
        report = audit([WEB, *nodes, daemon_set()], EVERYWHERE, drops, exemptions=exemptions)
        assert [code for code, _ in report["leftovers"]] == codes


class TestOnePerNode:
    RULE = {"name": "sizes", "check": "one-per-node", "for": ["*/agent-*"]}  # noqa: RUF012
    SMALL = daemon_set("agent-small", nodeSelector={"pool": "web"})
    LARGE = daemon_set(
        "agent-large", namespace="ml", nodeSelector={"pool": "gpu"}, tolerations=tolerating("gpu")
    )

    def test_variants_that_share_the_fleet_miss_nothing(self, audit):
        report = audit([WEB, GPU, self.SMALL, self.LARGE], self.RULE)
        assert (report["exit"], [each["gaps"] for each in report["daemonSets"]]) == (0, [[], []])

    def test_a_node_of_no_variant_is_missed_by_each(self, audit):
        report = audit([WEB, GPU, node("db"), self.SMALL, self.LARGE], self.RULE)
        assert report["exit"] == 1
        assert [gaps(each) for each in report["daemonSets"]] == [[("missed", "db")]] * 2

    def test_a_node_of_two_variants_is_denied(self, audit):
        report = audit([WEB, self.SMALL, daemon_set("agent-any")], self.RULE)
        assert [(each["code"], each["nodes"]) for each in report["findings"]] == [
            ("overlap", ["web"])
        ]

    def test_a_namespace_is_shown_alone_but_not_judged_alone(self, audit):
        absent = EVERYWHERE | {"for": ["ml/gone", "default/gone"]}
        report = audit([WEB, GPU, self.SMALL, self.LARGE], self.RULE, absent, flags=["-n", "ml"])
        assert (report["exit"], len(report["daemonSets"]), report["name"]) == (0, 1, "agent-large")
        assert [message for _, message in report["leftovers"] if "default" in message] == []
        assert len(report["leftovers"]) == 1


class TestMissingData:
    def test_no_daemon_sets_is_an_error(self, tmp_path):
        result = daemonguard("audit", *files(tmp_path, [WEB], policy(EVERYWHERE)))
        assert (result.exit_code, result.stdout) == (2, "")
        assert "kubectl get daemonsets -A" in result.stderr

    def test_a_daemon_set_being_deleted_is_gone(self, audit):
        leaving = daemon_set("leaving")
        leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
        report = audit([WEB, daemon_set(), leaving], EVERYWHERE | {"for": ["default/leaving"]})
        assert (len(report["daemonSets"]), report["leftovers"][0][0]) == (1, "unmatched-name")

    def test_an_unknown_namespace_is_an_error(self):
        result = daemonguard("audit", *EXAMPLE, "-n", "monitorin")
        assert result.exit_code == 2
        assert "did you mean monitoring?" in result.stderr

    def test_no_nodes_is_an_error_and_not_zero_nodes(self, audit):
        report = audit([daemon_set()], EVERYWHERE)
        assert (report["exit"], report["counts"], report["gaps"]) == (2, None, None)

    def test_a_denial_outranks_missing_nodes(self, audit):
        blanket = {"name": "blanket", "check": "blanket-toleration"}
        agent = daemon_set(tolerations=[{"operator": "Exists"}])
        assert audit([agent], EVERYWHERE, blanket)["exit"] == 1


class TestTheExample:
    def test_has_the_matrix_and_ends_with_the_tallies(self):
        text = daemonguard("audit", *EXAMPLE, "--verbose").stdout
        assert (
            """
                                arm (2)
                                | db (3)
                                | | gpu (3)
                                | | | virtual (2)
                                | | | | web [leaving] (1)
                                | | | | | web, control-plane (9)
                                | | | | | | win (2)
monitoring/node-exporter        X + + . ~ + .  16/18
security/runtime-scanner        ! + + . ~ + .  16/18
logging/log-collector           + + X . ~ + .  15/18
kube-system/kube-proxy          + + + . + + .  18/18
kube-system/kube-proxy-windows  . . . . . . +  2/2
ml/gpu-agent                    . . + . . . .  3/3
storage/ssd-cache               . + . . . . .  3/3
                                + covered  X missed  ! blocked  ~ waiting  . not expected
"""
        ) in text
        assert text.endswith("""
rule exporter-everywhere: 1 finding in 1 DaemonSet (1 denied)
rule pods-can-start: 1 finding in 1 DaemonSet (1 warned)
rule room-for-work: 1 finding in 1 DaemonSet (1 warned)
7 DaemonSets on 22 nodes: 1 denied, 1 with warnings, 5 within the policy
""")

    def test_has_statuses_that_agree_with_its_fleet(self):
        for each in json.loads(daemonguard("audit", *EXAMPLE, "-o", "json").stdout)["daemonSets"]:
            assert each["status"]["desiredNumberScheduled"] == each["counts"]["desired"]

    def test_as_sarif_points_into_the_snapshot(self):
        [only] = json.loads(daemonguard("audit", *EXAMPLE, "-o", "sarif").stdout)["runs"]
        denial = only["results"][0]
        assert (denial["ruleId"], denial["level"]) == ("exporter-everywhere", "error")
        place = denial["locations"][0]["physicalLocation"]
        assert place["artifactLocation"]["uri"].endswith("examples/cluster.yaml")

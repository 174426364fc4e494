import json

import pytest

from tests.support.blocking import asking, daemon_set, node, pod
from tests.support.command_line import daemonguard
from tests.support.judging import rule, write

UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
LEAVING = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
CLUSTER = [
    node("web-1", {"pool": "web"}, memory="16Gi"),
    node("web-2", {"pool": "web"}, memory="1400Mi", pods="11"),
    node("web-3", {"pool": "web"}, memory="1Gi", taints=[LEAVING]),
    node("<alone>", memory="8Gi"),
    daemon_set("shipper", **asking(memory="900Mi", cpu="100m")),
    daemon_set(
        "scanner", namespace="security", **asking(memory="480Mi"), nodeSelector={"pool": "web"}
    ),
]


@pytest.fixture
def audit(tmp_path):
    def run(*flags, objects=CLUSTER):
        rules = write(tmp_path / "policy.yaml", {"version": 1, "rules": [rule("empty-coverage")]})
        cluster = write(tmp_path / "cluster.yaml", *objects)
        result = daemonguard("audit", "--policy", rules, "--snapshot", cluster, *flags)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


def test_the_text_has_a_line_for_each_pool_with_the_fullest_first(audit):
    assert (
        "  pool         node     CPU             memory                  pods\n"
        "  web          web-2    5% (100m of 2)  98% (1380Mi of 1400Mi)  18% (2 of 11)\n"
        "  other nodes  <alone>  5% (100m of 2)  10% (900Mi of 8192Mi)   0% (1 of 110)\n"
    ) in audit("--verbose")


def test_json_counts_every_namespace_whichever_is_asked_for(audit):
    web, rest = json.loads(audit("-o", "json", "-n", "security"))["overhead"]
    assert (web["pool"], web["node"], rest["pool"]) == ("web", "web-2", None)
    memory = {"requested": "1380Mi", "allocatable": "1400Mi", "percent": 98.6}
    assert web["resources"]["memory"] == memory


def test_the_map_shows_it_as_text(audit):
    page = audit("-o", "html")
    assert '<span role="cell">98% (1380Mi of 1400Mi)</span>' in page
    assert '<span role="cell">&lt;alone&gt;</span>' in page


def test_nodes_of_unknown_size_have_no_share(audit):
    unsized = node("web") | {"status": {}}
    assert "smallest node" not in audit(objects=[unsized, daemon_set()])


@pytest.mark.parametrize("pods", [[], [pod("p", "down", owner="agent")]])
def test_a_pod_on_a_node_that_is_only_down_is_not_lost_for_good(audit, pods):
    agent = daemon_set() | {"status": {"desiredNumberScheduled": 1, "numberMisscheduled": 1}}
    for taint, for_good in ((UNREACHABLE, False), (UNREACHABLE | {"key": "db"}, True)):
        objects = [node("web"), node("down", taints=[taint]), agent, *pods]
        assert ("for good" in audit(objects=objects)) == for_good

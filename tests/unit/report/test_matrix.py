from random import Random

import pytest

from tests.support import generated_selection as generated
from tests.support.audited import EVERYWHERE, SILENT, audit_of, daemon_set, node, policy
from webhook.placement.causes import nodes_of
from webhook.report.matrix import MOST_GROUPS, matrix_of


def headings(folder, *objects):
    return [str(group) for group in matrix_of(audit_of(folder, objects, policy(SILENT))).groups]


def test_a_part_of_a_pool_is_named_by_what_sets_it_apart(tmp_path):
    pool = {"cloud.google.com/gke-nodepool": "web"}
    nodes = [node(f"n{at}", disk=disk, zone="a", **pool) for at, disk in enumerate("aabb")]
    cache = daemon_set(nodeSelector={"disk": "a"})
    assert headings(tmp_path, *nodes, node("x", pool="x", disk="a"), cache) == [
        "web [disk=b]",
        "web, x [disk=a]",
    ]


def test_nodes_of_no_pool_are_named_by_their_telling_labels(tmp_path):
    nodes = [node(f"a{at}", "example.com/gpu:NoSchedule") for at in range(2)]
    nodes += [node(f"b{at}", **{"kubernetes.io/os": "windows"}) for at in range(2)]
    linux = daemon_set(nodeSelector={"kubernetes.io/os": "linux"})
    assert headings(tmp_path, *nodes, node("c"), linux) == ["c", "os=windows", "taint gpu"]


def test_too_many_groups_fold_into_one_that_still_shows_its_gap(tmp_path):
    nodes = [node(f"n{at}", pool=f"pool-{at}") for at in range(30)]
    agents = [daemon_set(f"a{at}", nodeSelector={"pool": f"pool-{at}"}) for at in range(30)]
    last = node("z", "z:NoSchedule", pool="z")
    matrix = matrix_of(audit_of(tmp_path, [*nodes, last, *agents, daemon_set()], policy(SILENT)))
    assert (len(matrix.groups), matrix.groups[-1].name) == (MOST_GROUPS, "all other nodes")
    assert matrix.is_coarse
    assert matrix.rows[0].cells[-1] == ("missed", 1, True)


@pytest.mark.parametrize("seed", range(12))
def test_each_node_has_one_state_and_one_group_and_no_gap_is_hidden(tmp_path, seed):
    random = Random(seed)
    objects = [generated.node(random, f"node-{at}") for at in range(8 * (seed + 1))]
    objects += [generated.daemon_set(random, f"agent-{at}") for at in range(10)]
    rules = [
        EVERYWHERE | {"for": ["*/*-1", "*/*-2"], "nodes": "linux"},
        {
            "name": "off",
            "check": "forbidden-nodes",
            "for": ["*/*-2", "*/*-3"],
            "nodes": "control-plane",
        },
    ]
    audit = audit_of(tmp_path, objects, policy(*rules))
    matrix, fleet = matrix_of(audit), audit.fleet

    def is_partition(parts):
        return sum(parts) == fleet.everyone and sum(map(int.bit_count, parts)) == len(fleet)

    assert len(matrix.groups) <= MOST_GROUPS
    assert is_partition([group.nodes for group in matrix.groups])
    for _, coverage, cells in matrix.rows:
        assert is_partition(coverage.states.values())
        for state, nodes in coverage.states.items():
            assert state == "covered" or nodes_of(coverage.causes(state)) == nodes
        shown = sum(cell.nodes for cell in cells if cell.state == "missed")
        assert shown == coverage.states["missed"].bit_count()

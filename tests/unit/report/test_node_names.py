import pytest

from tests.support.audited import node
from tests.support.snapshots import state_of
from webhook.report.node_names import with_nodes

LONG = "ip-10-0-0-{}.eu-central-1.compute.internal".format
FLEET = state_of(
    *(node(LONG(at), pool="gpu" if at < 3 else "web") for at in range(8)),
    node("db-1", pool="db"),
    node("db-2", pool="db"),
    node("odd", pool="a\nb"),
    node("loose"),
).cluster.fleet


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (map(LONG, range(3)), "x, in pool gpu (3)"),
        ([LONG(4)], f"x, in pool web ({LONG(4)})"),
        ([LONG(4), LONG(5)], f"x, in pool web (2 of 5, such as {LONG(4)})"),
        (["db-1", "db-2"], "x, in pool db (db-1, db-2)"),
        (["db-1", "loose"], "x, in pool db (db-1), and loose"),
        (["loose"], "x (loose)"),
        (["odd"], "x, in pool a\\nb (odd)"),
        (FLEET.positions, "x, in pools web (5), gpu (3), db (2) and 1 more, and 1 other node"),
    ],
)
def test_pools_come_before_nodes(names, words):
    assert with_nodes("x", FLEET, FLEET.all_named(names)) == words


def test_a_label_with_a_value_for_each_of_many_nodes_names_no_pools():
    fleet = state_of(*(node(f"n{at}", pool=f"p{at}") for at in range(600))).cluster.fleet
    assert with_nodes("x", fleet, fleet.named("n1")) == "x (n1)"

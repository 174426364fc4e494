"""A Fleet that takes over an earlier one's indexes must be the one that its nodes alone give."""

import random

from tests.support import generated_selection
from webhook.kube.node import Node
from webhook.placement.fleet import Fleet
from webhook.placement.scheduler.kubelet import older_than


def random_status(chance):
    return {
        "allocatable": {chance.choice(["cpu", "memory", "example.com/gpu"]): chance.choice("124")},
        "nodeInfo": {"kubeletVersion": chance.choice(["v1.33.0", "v1.34.0"])},
        "declaredFeatures": chance.sample(["One", "Two"], 1),
        "conditions": [{"type": "DiskPressure", "status": chance.choice(["True", "False"])}],
    }


def random_node(chance, name):
    raw = generated_selection.node(chance, name)
    if chance.random() < 0.2:
        raw["metadata"]["labels"][f"rare-{chance.randrange(9)}"] = name
    return Node.model_validate(raw | {"status": random_status(chance)})


def all_about(fleet):
    """In the fleet's own order, which decides between equally good hints."""
    labels = [
        (key, fleet.with_key(key), [(v, fleet.with_label(key, v)) for v in fleet.label_values(key)])
        for key in fleet.label_keys()
    ]
    taints = [
        (key, each.effect, [(value, each.with_value(value)) for value in each.values()])
        for key, of_key in fleet.taints.items()
        for each in of_key
    ]
    sizes = [fleet.allocatable(name).above(1000) for name in ("cpu", "memory", "example.com/gpu")]
    features = fleet.by_status("declared_features")
    return fleet.nodes, labels, taints, sizes, older_than(34, fleet), features


def test_after_any_changes_it_is_as_if_built_anew_and_the_earlier_one_is_unharmed():
    chance = random.Random(4)
    nodes = {f"n{number}": random_node(chance, f"n{number}") for number in range(14)}
    fleet, taken_over = Fleet(nodes.values()), 0
    for _ in range(600):
        for name in chance.sample(sorted(nodes), chance.choice([0, 1, 1, 3, 9])):
            field = chance.choice(sorted(Node.model_fields))
            value = getattr(random_node(chance, name), field)
            nodes[name] = nodes[name].model_copy(update={field: value})
        if chance.random() < 0.1:
            del nodes[chance.choice(sorted(nodes))]
            joined = random_node(chance, f"n{chance.randrange(10**9)}")
            nodes[joined.name] = joined
        earlier, as_it_was = fleet, all_about(fleet)
        fleet = Fleet(nodes.values(), earlier)
        assert all_about(fleet) == all_about(Fleet(nodes.values()))
        assert all_about(earlier) == as_it_was
        taken_over += fleet.status_memo is earlier.status_memo
    assert 100 < taken_over < 500


def test_a_change_of_any_field_that_is_read_from_the_status_counts_as_one():
    node = random_node(random.Random(5), "a")
    for name, field in Node.model_fields.items():
        changed = node.model_copy(update={name: object()})
        assert (changed.status != node.status) == (field.validation_alias.path[0] == "status")

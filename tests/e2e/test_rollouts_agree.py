"""With no finding, the real controller updates every healthy node. With "will stall", it does not.

Each rollout is predicted twice: with the pods, as the command line may, and without, as the webhook
does. A finding of "may stall" allows either outcome, since the controller's order is random.

    pytest tests/e2e/test_rollouts_agree.py -s --differential-cases 300
"""

import json
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from tests.support import generated_rollouts as generated
from tests.support.differential import case_count, clear_namespace, node_of
from tests.support.judging import NOW, policy, rule
from tests.support.kubelets import Kubelets, is_ready, is_terminating
from tests.support.snapshots import state_of
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.policy.change import DaemonSetChange
from webhook.policy.judge import judge

BATCH = 30
POLICY = policy(rule("stalled-rollout"))
OUTCOMES = {
    "no finding: updated",
    "no finding, though a node is unreachable: updated",
    "no finding under maxSurge: updated",
    "unavailable-nodes will stall: stalled",
    "blocked-nodes will stall: stalled",
    "surge will stall: stalled",
    "may stall, by the order",
}


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True, "controllers": ["daemonset"], "scheduler": True}


@pytest.mark.timeout(0)  # every wait has its own bound, and the number of cases has none
def test_a_rollout_stalls_where_it_is_said_to(control_plane, pytestconfig):
    random = Random(pytestconfig.getoption("--differential-seed"))
    total, api = case_count(pytestconfig, BATCH), control_plane.api
    seen, disagreements = Counter(), []

    for first in range(0, total, BATCH):
        cases = [generated.rollout(random, n) for n in range(first, min(first + BATCH, total))]
        kubelets = Kubelets(control_plane)
        before = set_up(api, kubelets, cases)
        views = read_cluster(api)
        for case in cases:
            api.replace(case.new)
        after = kubelets.settle()
        for case in cases:
            for view, cluster in views.items():
                outcomes, fault = compare(case, cluster, before, after)
                seen.update(outcomes)
                disagreements += [f"{fault}, {view}: {case}"] if fault else []
        clear_namespace(api, generated.NAMESPACE)
        control_plane.wait_until(lambda: is_cleared(api), "the pods to go", interval=0.5)
        api.delete(kinds.NODE.path)

    print(f"\n{total} rollouts, twice each: {json.dumps(seen, indent=2, sort_keys=True)}")
    assert not disagreements, "\n\n".join(disagreements[:4])
    assert seen.keys() >= OUTCOMES, "the cases must bring about every outcome"


def set_up(api, kubelets, cases):
    """The old pods, after the nodes have met their fates."""
    for case in cases:
        for node in case.nodes:
            api.create(node)
        if case.neighbour:
            api.create(case.neighbour)
    kubelets.settle()
    for case in cases:
        api.create(case.old)
    pods = kubelets.settle()

    taints = {name: key for case in cases for name, key in case.taints.items()}
    repaired = {name for case in cases if case.repairs for name in case.taints}
    kubelets.unreachable = {name for name, key in taints.items() if key == generated.UNREACHABLE}
    kubelets.can_start = lambda pod: (
        taints.get(node_of(pod)) != generated.NOT_READY
        or (node_of(pod) in repaired and is_new(pod))
    )
    for name, key in taints.items():
        api.patch(f"{kinds.NODE.path}/{name}", {"spec": {"taints": generated.taints_of(key)}})
    kubelets.settle()
    emptied = {(case.name, name) for case in cases for name in case.emptied}
    for pod in pods:
        if (owner_of(pod), node_of(pod)) in emptied:
            kubelets.remove(pod)
        elif is_ready(pod) and taints.get(node_of(pod)) in (
            generated.UNREACHABLE,
            generated.NOT_READY,
        ):
            # The node lifecycle controller's part.
            kubelets.set_ready(pod, False)
    return kubelets.settle()


def read_cluster(api):
    read = kinds.NODE, kinds.DAEMON_SET, kinds.PRIORITY_CLASS, kinds.POD
    cluster = state_of(*(api.get(kind.path) for kind in read)).cluster
    without_pods = replace(cluster, pods=(), listed=cluster.listed - {kinds.POD})
    return {"with pods": cluster, "without pods": without_pods}


def is_cleared(api):
    """The controller may create a pod after its DaemonSet has gone."""
    left = api.items(kinds.POD.path)
    clear_namespace(api, generated.NAMESPACE)
    return not left


def owner_of(pod):
    return pod["metadata"]["labels"]["app"]


def is_new(pod):
    return pod["spec"]["containers"][0]["image"] == "agent:2"


def compare(case, cluster, before, after):
    """The outcomes that came up, and what is wrong with the prediction, if anything."""
    new = DaemonSet.model_validate(case.new)
    evaluation = judge(
        POLICY, cluster, DaemonSetChange(daemon_set=new, old=cluster.daemon_sets[new.key]), NOW
    )
    desired = cluster.fleet.names(evaluation.context.nodes.placement.desired)
    staying = {name for name in desired if case.taints.get(name) != generated.LEAVING}
    healthy = staying & {node_of(it) for it in before if owner_of(it) == case.name and is_ready(it)}
    pods = [pod for pod in after if owner_of(pod) == case.name and not is_terminating(pod)]
    left = healthy & {node_of(pod) for pod in pods if not is_new(pod)}
    # Under maxSurge a stuck node keeps its old pod, also where the rollout gets past it.
    never_reached = left - {node_of(pod) for pod in pods if is_new(pod)}
    stalled = bool(never_reached or (left and left == healthy))
    outcome = "stalled" if stalled else "updated"

    if not evaluation.rulings:
        outcomes = [f"no finding: {outcome}"]
        if healthy and new.surges:
            outcomes.append(f"no finding under maxSurge: {outcome}")
        if healthy and generated.UNREACHABLE in case.taints.values():
            outcomes.append(f"no finding, though a node is unreachable: {outcome}")
        return outcomes, stalled and f"no finding, but {sorted(left)} kept the old pod"
    [ruling] = evaluation.rulings
    assert not ruling.finding.unchecked, ruling
    code, headline = ruling.finding.code, ruling.finding.headline
    if "will stall" in headline:
        return [f"{code} will stall: {outcome}"], not stalled and f"{headline}, but it did not"
    kind = "may stall, by the order" if "order" in headline else "may stall"
    return [kind, f"{kind}: {outcome}"], None

"""The predicted nodes are exactly those on which the real DaemonSet controller puts a pod.

Each batch of generated DaemonSets is compared twice: when it is created, and again after every
node has been given new labels and taints under its pods.

    pytest tests/e2e/test_controller_agrees.py -s --differential-cases 3000
"""

import json
from collections import Counter
from random import Random

import pytest

from tests.support import blocking
from tests.support import generated_selection as generated
from tests.support.api_client import ApiError
from tests.support.differential import case_count, clear_namespace, daemon_pods
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.node import Node
from webhook.placement.causes import nodes_of
from webhook.placement.cluster import Cluster
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet

BATCH = 50
CANARY = "canary"


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True, "controllers": ["daemonset"]}


@pytest.mark.timeout(0)  # every wait has its own bound, and the number of cases has none
def test_generated_daemon_sets_get_the_controllers_nodes(control_plane, pytestconfig):
    random = Random(pytestconfig.getoption("--differential-seed"))
    total = case_count(pytestconfig, 300)
    comparison = Comparison(control_plane, random)

    for first in range(0, total, BATCH):
        comparison.run_batch(range(first, min(first + BATCH, total)))

    print(f"\n{control_plane.api.get('/version')['gitVersion']}: {dict(comparison.seen)}")
    assert not comparison.disagreements, "\n\n".join(comparison.disagreements[:3])
    for outcome in ("node-name", "node-selector", "node-affinity", "untolerated-taint"):
        assert comparison.seen[outcome], f"no case had a node skipped for {outcome}"
    for outcome in ("temporary-taint", "desired", "kept though not desired", "removed"):
        assert comparison.seen[outcome], f"no case had a node that was {outcome}"


def test_openshifts_annotation_keeps_no_pod_off_a_node_of_another_cluster(control_plane):
    api = control_plane.api
    annotations = {"openshift.io/node-selector": "role=worker"}
    namespace = api.create(
        blocking.manifest("v1", "Namespace", "tenant", {"annotations": annotations})
    )
    nodes = [
        api.create(blocking.node(role, {"role": role, "annotated-test": ""}))
        for role in ("infra", "worker")
    ]
    manifest = blocking.daemon_set(
        namespace="tenant",
        nodeSelector={"annotated-test": ""},
        tolerations=[{"operator": "Exists"}],
    )
    path = "/apis/apps/v1/namespaces/tenant/daemonsets/agent"
    api.create(manifest)

    control_plane.wait_until(
        lambda: api.get(path)["status"]["currentNumberScheduled"] == 2, "a pod for both nodes"
    )

    placement = blocking.Outlook(manifest, *nodes, namespace).placement
    assert placement.fleet.names(placement.desired) == ["infra", "worker"]


class Comparison:
    def __init__(self, plane, random):
        self.plane, self.api, self.random = plane, plane.api, random
        self.seen = Counter()
        self.disagreements = []
        for name in generated.NODE_NAMES:
            self.api.create(generated.node(random, name))
        self.canary = self._create_canary()
        self.reshuffle_fleet()

    def run_batch(self, numbers):
        manifests = [self._create(f"case-{number}") for number in numbers]
        pods = self._compare(manifests, before={})
        self.reshuffle_fleet()
        self._compare(manifests, before=pods)
        clear_namespace(self.api, "default")

    def reshuffle_fleet(self):
        wanted = 1 - self.api.get(self.canary)["status"]["desiredNumberScheduled"]
        for name in generated.NODE_NAMES:
            node = generated.node(self.random, name)
            if name == generated.NODE_NAMES[-1]:
                node["metadata"]["labels"][CANARY] = str(wanted)
            patch = [
                {"op": "add", "path": "/metadata/labels", "value": node["metadata"]["labels"]},
                {"op": "add", "path": "/spec", "value": node["spec"]},
            ]
            self.api.patch(node, patch)
        # The controller sees node events in order: once it has seen the last, it has seen all.
        self.plane.wait_until(
            lambda: self.api.get(self.canary)["status"]["desiredNumberScheduled"] == wanted,
            "the controller to see the new nodes",
        )

    def _create_canary(self):
        canary = generated.daemon_set(self.random, CANARY)
        canary["metadata"]["namespace"] = "kube-system"
        canary["spec"]["template"]["spec"] = {
            "containers": [{"name": "main", "image": "example.com/agent"}],
            # Bound, because 1.34 overlooks a Pending pod whose node has stopped matching.
            "nodeName": generated.NODE_NAMES[-1],
            "terminationGracePeriodSeconds": 0,
            "nodeSelector": {CANARY: "1"},
            "tolerations": [{"operator": "Exists"}],
        }
        return self.api.create(canary)

    def _create(self, name):
        while True:
            manifest = generated.daemon_set(self.random, name)
            try:
                self.api.create(manifest)
            except ApiError as error:
                # From 1.33 an illegal label value in an affinity no longer reaches the controller.
                if error.status != 422 or "values[" not in error.message:
                    raise
                self.seen["refused by the API server, and replaced"] += 1
            else:
                self.seen["DaemonSets"] += 1
                return manifest

    def _settled(self, manifests):
        """Makes the controller look at each once more. It reports so after it has acted."""
        for manifest in manifests:
            seconds = self.random.randrange(1, 10**9)
            self.api.patch(manifest, {"spec": {"minReadySeconds": seconds}})

        def statuses():
            stored = self.api.items("/apis/apps/v1/namespaces/default/daemonsets")
            return all(
                each["status"].get("observedGeneration") == each["metadata"]["generation"]
                for each in stored
            ) and {each["metadata"]["name"]: each["status"] for each in stored}

        return self.plane.wait_until(statuses, "the controller", timeout=300, interval=0.3)

    def _compare(self, manifests, before):
        statuses = self._settled(manifests)
        pods = daemon_pods(self.api)
        fleet = Fleet(map(Node.model_validate, self.api.items(kinds.NODE.path)))
        for manifest in manifests:
            daemon_set = DaemonSet.model_validate(manifest)
            placement = place(daemon_set, fleet, Cluster(fleet), Conventions())
            desired = set(fleet.names(placement.desired))
            had = set(before.get(daemon_set.key, ()))
            kept = had & set(fleet.names(placement.kept))
            predicted = len(desired), sorted(desired | kept)
            actual = (
                statuses[daemon_set.name]["desiredNumberScheduled"],
                sorted(pods.get(daemon_set.key, ())),
            )
            if predicted != actual:
                self.disagreements.append(
                    f"{json.dumps(manifest)}\npredicted {predicted}\nactual    {actual}"
                )
            assert nodes_of(placement.skips) == fleet.everyone ^ placement.desired

            self.seen.update({cause.code for cause in placement.skips if cause.nodes})
            self.seen["node decisions"] += len(fleet)
            self.seen["desired"] += len(desired)
            self.seen["kept though not desired"] += len(kept - desired)
            self.seen["removed"] += len(had - kept)
        return pods

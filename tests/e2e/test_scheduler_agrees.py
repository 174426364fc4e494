"""The blocked nodes are exactly those whose pods stay Pending, or are never created.

The real admission plugins, DaemonSet controller and scheduler decide. Where the forecast names a
contest instead of nodes, the number of pods that get bound must be the one that it gives.

    pytest tests/e2e/test_scheduler_agrees.py -s --differential-cases 1000
"""

import json
import time
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from tests.support import blocking
from tests.support import generated_scheduling as generated
from tests.support.api_client import ApiError, object_path
from tests.support.differential import case_count, clear_namespace, daemon_pods
from tests.support.snapshots import state_of
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.placement.causes import nodes_of
from webhook.placement.controller import place
from webhook.placement.conventions import Conventions
from webhook.placement.scheduler import codes
from webhook.placement.scheduler.predict import forecast

BATCH = 50
STALE_NOMINATION = 5  # seconds
CONVENTIONS = Conventions(namespace_selectors="PodNodeSelector")

ALL_CODES = {code for name, code in vars(codes).items() if name.isupper() and isinstance(code, str)}
KUBELET_ONLY = {
    codes.OS_MISMATCH,
    codes.TIME_LIMITED_TOLERATION,
    codes.VIRTUAL_NODE,
    codes.NODE_PRESSURE,
}
TESTED_ELSEWHERE = {
    codes.POD_SECURITY,
    codes.RESOURCE_QUOTA,
    codes.MISSING_SERVICE_ACCOUNT,
    codes.POD_RESOURCES,
    codes.MISSING_FEATURE,
}
NEED_PODS = {codes.POD_AFFINITY, codes.POD_ANTI_AFFINITY, codes.TOPOLOGY_SPREAD}
# The other DaemonSets' templates show these too.
FROM_TEMPLATES = {codes.HOST_PORT, codes.NO_ROOM, codes.POD_LIMIT}


@pytest.fixture(scope="module")
def control_plane_options():
    return {
        "controller_manager": True,
        "controllers": ["daemonset"],
        "scheduler": True,
        "api_server_flags": ["--enable-admission-plugins=PodNodeSelector"],
    }


@pytest.fixture(scope="module")
def stage(control_plane):
    return Stage(control_plane)


@pytest.mark.timeout(0)  # every wait has its own bound, and the number of cases has none
def test_blocked_nodes_are_those_whose_pods_do_not_get_bound(stage, pytestconfig):
    random = Random(pytestconfig.getoption("--differential-seed"))
    total = case_count(pytestconfig, 150)
    tally = Tally()

    for batch, first in enumerate(range(0, total, BATCH)):
        cases = [stage.valid_case(random, n) for n in range(first, min(first + BATCH, total))]
        stage.set_default_priority("middle" if batch % 2 else None)
        stage.set_up(cases)
        cluster = stage.read_cluster()
        subjects = [stage.api.create(case.daemon_set) for case in cases]
        bound = stage.settle(subjects)
        for case, subject in zip(cases, subjects, strict=True):
            tally.compare(case, DaemonSet.model_validate(subject), cluster, bound)
        stage.clear(cases)

    print(f"\n{stage.version['gitVersion']}: {json.dumps(tally.seen, indent=2, sort_keys=True)}")
    assert not tally.disagreements, "\n\n".join(tally.disagreements[:3])
    expected = ALL_CODES - KUBELET_ONLY - TESTED_ELSEWHERE - {codes.SCHEDULING_ORDER}
    expected |= {"preemption", "contest with a known count"}
    expected |= {f"{code} without pods" for code in FROM_TEMPLATES}
    assert expected <= tally.seen.keys(), "the cases must bring about every outcome"


@pytest.mark.parametrize("by", ["port", "anti-affinity"])
def test_of_two_that_exclude_each_other_only_one_takes_room(stage, by):
    api = stage.api

    def asks(name, memory, ports=(), **spec):
        main = blocking.container(requests={"memory": memory}, ports=list(ports))
        return blocking.daemon_set(name, containers=[main], **spec)

    if by == "port":
        apart = {"ports": [{"containerPort": 2020, "hostPort": 2020}]}
        rivals = asks("old", "500Mi", **apart), asks("new", "500Mi", **apart)
    else:
        apart = blocking.pod_terms("podAntiAffinity", "kubernetes.io/hostname", "old")
        rivals = asks("old", "500Mi"), asks("new", "500Mi", **apart)
    for name, memory in (("fits", "1200Mi"), ("full", "1199Mi")):
        api.create(blocking.node(name, memory=memory))
    stage.settle([api.create(rival) for rival in rivals])
    cluster = stage.read_cluster()
    cluster = replace(cluster, pods=(), listed=cluster.listed - {kinds.POD})
    subject = api.create(asks("third", "700Mi"))

    assert stage.settle([subject]) == {key_of(subject): {"fits"}}
    placement = place(DaemonSet.model_validate(subject), cluster.fleet, cluster, CONVENTIONS)
    assert cluster.fleet.names(nodes_of(forecast(placement).causes)) == ["full"]
    stage.clear([])


def test_anti_affinity_by_a_label_that_the_node_lacks_frees_no_room(stage):
    api = stage.api
    for name, memory in (("fits", "1200Mi"), ("full", "1199Mi")):
        api.create(blocking.node(name, memory=memory))
    stage.settle([api.create(blocking.daemon_set("old", **blocking.asking(memory="500Mi")))])
    cluster = stage.read_cluster()
    cluster = replace(cluster, pods=(), listed=cluster.listed - {kinds.POD})
    apart = blocking.pod_terms("podAntiAffinity", "rack", "old")
    subject = api.create(blocking.daemon_set("new", **blocking.asking(memory="700Mi"), **apart))

    assert stage.settle([subject]) == {key_of(subject): {"fits"}}
    placement = place(DaemonSet.model_validate(subject), cluster.fleet, cluster, CONVENTIONS)
    assert cluster.fleet.names(nodes_of(forecast(placement).causes)) == ["full"]
    stage.clear([])


class Tally:
    def __init__(self):
        self.seen = Counter()
        self.disagreements = []

    def compare(self, case, subject, cluster, bound):
        fleet = cluster.fleet
        running = sum(map(fleet.named, bound[subject.key]))
        placement = place(subject, fleet, cluster, CONVENTIONS)
        outlook = forecast(placement)
        self._check(case, placement, outlook, running)

        found = {cause.code for cause in outlook.causes if cause.nodes & placement.desired}
        self.seen.update(found)
        self.seen.update(caveat.code for caveat in outlook.caveats)
        self.seen["cases"] += 1
        self.seen["nodes"] += placement.desired.bit_count()
        self.seen["nodes that run"] += running.bit_count()
        for contest in outlook.contests:
            exact = contest.will_run == contest.at_most
            self.seen[f"contest with {'a known count' if exact else 'a range'}"] += 1

        if not (case.pods or outlook.contests or found & NEED_PODS):
            # Nothing here takes pods to foresee, so the webhook's view must be right too.
            cluster = replace(cluster, pods=(), listed=cluster.listed - {kinds.POD})
            placement = place(subject, fleet, cluster, CONVENTIONS)
            self._check(case, placement, forecast(placement), running)
            self.seen["cases without pods"] += 1
            self.seen.update(f"{code} without pods" for code in found & FROM_TEMPLATES)

    def _check(self, case, placement, outlook, running):
        free = placement.desired & ~nodes_of(outlook.causes)
        contested = sum(contest.nodes for contest in outlook.contests)
        counts_hold = all(
            contest.will_run <= (contest.nodes & running).bit_count() <= contest.at_most
            for contest in outlook.contests
        )
        if counts_hold and running & ~contested == free & ~contested:
            return
        names = placement.fleet.names
        self.disagreements.append(
            f"{case.name}: bound on {names(running)}, predicted {names(free)}\n"
            f"causes {[(cause.message, names(cause.nodes)) for cause in outlook.causes]}\n"
            f"contests {[(each._replace(nodes=names(each.nodes))) for each in outlook.contests]}\n"
            + json.dumps([case.daemon_set, case.holder, *case.objects, *case.pods])
        )


class Stage:
    """Puts cases on the control plane. No step sleeps: each waits for a sign that it is done."""

    def __init__(self, plane):
        self.plane, self.api = plane, plane.api
        self.nominated_at = {}
        self.version = self.api.get("/version")
        self.priority_classes = [self.api.create(each) for each in generated.priority_classes()]

    def valid_case(self, random, number):
        theme = generated.ROTATION[number % len(generated.ROTATION)]
        while True:
            case = generated.Case(random, f"case-{number}", theme)
            if int(self.version["minor"]) < 34 and case.has_sidecar_ports():
                continue  # The scheduler overlooked them, and we do not.
            for node in case.nodes:
                node["status"]["nodeInfo"] = {"kubeletVersion": f"v1.{self.version['minor']}.0"}
            manifests = filter(None, (case.daemon_set, case.holder))
            if all(self._is_valid(manifest) for manifest in manifests):
                return case

    def _is_valid(self, daemon_set):
        return self._try_create(daemon_set | {"metadata": {"name": "trial"}}, dryRun="All")

    def _try_create(self, manifest, **query):
        try:
            return self.api.create(manifest, **query)
        except ApiError as error:
            if error.status not in (403, 422) and "invalid selector" not in error.message:
                raise
            return None

    def set_default_priority(self, name):
        for each in self.priority_classes:
            self.api.patch(each, {"globalDefault": each["metadata"]["name"] == name})
        probe = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}}
        probe["spec"] = {"containers": [generated.container("main")]}
        self.plane.wait_until(
            lambda: self.api.create(probe, dryRun="All")["spec"].get("priorityClassName") == name,
            "admission to know the default priority",
        )

    def set_up(self, cases):
        for case in cases:
            for manifest in case.objects:
                self.api.create(manifest)
        for case in cases:
            for pod in case.pods:
                self._add_pod(pod)
        # Once a pod is bound to the newest node, controller and scheduler know all the others.
        node, canary = generated.canary(f"canary-{cases[0].name}")
        self.api.create(node)
        self.api.create(canary)
        self.plane.wait_until(lambda: self.settle([canary])[key_of(canary)], "the canary")
        self.settle([self.api.create(case.holder) for case in cases if case.holder])

    def _add_pod(self, pod):
        """Admission may refuse it. No harm is done: predictions are made from what is stored."""
        if not self._try_create(pod):
            return
        if "status" in pod:
            self.api.patch(f"{object_path(pod)}/status", {"status": pod["status"]})
        if seconds := pod["metadata"].get("deletionGracePeriodSeconds"):
            self.api.delete(pod, gracePeriodSeconds=seconds)

    def read_cluster(self):
        served = self.api.served([*kinds.WATCHED, kinds.POD])
        lists = [self.api.request("GET", kind.path).data for kind in served]
        return state_of(*map(json.loads, lists)).cluster

    def settle(self, daemon_sets):
        """The nodes on which each DaemonSet's pods end up bound.

        A Pending pod may have been tried too early. So it is deleted, and its replacement tried,
        until a whole round binds no more.
        """
        keys = [key_of(each) for each in daemon_sets]
        desired = self.plane.wait_until(
            lambda: self._desired(keys), "the controller", timeout=300, interval=0.3
        )
        # The controller reports after it has tried: what has no pod by now was refused.
        created = daemon_pods(self.api)
        expected = {key: desired[key] if key in created else 0 for key in keys}
        bound = None
        while True:
            pods = self.plane.wait_until(
                lambda: self._all_tried(expected), "the scheduler", timeout=300, interval=0.5
            )
            before = bound
            bound = {key: {pod["spec"].get("nodeName") for pod in pods[key]} for key in keys}
            pending = [pod for key in keys for pod in pods[key] if "nodeName" not in pod["spec"]]
            if bound == before or not pending:
                return {key: nodes - {None} for key, nodes in bound.items()}
            for pod in pending:
                self.api.delete(pod)

    def _desired(self, keys):
        statuses = {key_of(each): each["status"] for each in self.api.items(kinds.DAEMON_SET.path)}
        if not all(statuses[key].get("observedGeneration") for key in keys):
            return None
        return {key: status["desiredNumberScheduled"] for key, status in statuses.items()}

    def _all_tried(self, expected):
        pods = {key: list(by_node.values()) for key, by_node in daemon_pods(self.api).items()}
        pods = {key: [] for key in expected} | pods
        self._replace_forgotten(pod for key in expected for pod in pods[key])
        done = all(
            len(pods[key]) == count and all(map(has_been_tried, pods[key]))
            for key, count in expected.items()
        )
        return pods if done else None

    def _replace_forgotten(self, pods):
        """The scheduler can miss that a pod's victims are gone, and retry only in five minutes."""
        now = time.monotonic()
        for pod in pods:
            if "nominatedNodeName" in pod["status"] and "nodeName" not in pod["spec"]:
                since = self.nominated_at.setdefault(pod["metadata"]["uid"], now)
                if now - since > STALE_NOMINATION:
                    self.api.request("DELETE", pod)

    def clear(self, cases):
        for namespace in ("default", *(name for case in cases for name in case.namespaces())):
            clear_namespace(self.api, namespace)
        self.api.delete(kinds.NODE.path)
        self.api.delete(kinds.RUNTIME_CLASS.path)


def key_of(manifest):
    return manifest["metadata"]["namespace"], manifest["metadata"]["name"]


def has_been_tried(pod):
    if "nodeName" in pod["spec"]:
        return True
    reasons = {condition.get("reason") for condition in pod["status"].get("conditions", ())}
    refused = reasons & {"Unschedulable", "SchedulingGated"}
    return refused and "nominatedNodeName" not in pod["status"]

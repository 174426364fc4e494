"""`what-if` and `audit` against what the real DaemonSet controller does."""

import json
from collections import Counter
from random import Random

import pytest

from tests.support import generated_selection as generated
from tests.support.api_client import ApiError
from tests.support.audited import SILENT, daemon_set, node, policy
from tests.support.command_line import daemonguard
from tests.support.differential import case_count, clear_namespace, daemon_pods
from webhook.kube import kinds
from webhook.kube.taints import Taint

DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"
PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True, "controllers": ["daemonset"]}


@pytest.fixture
def plane(control_plane):
    yield control_plane
    clear_namespace(control_plane.api, "default")
    control_plane.api.delete(kinds.NODE.path)


def ask(plane, *arguments):
    result = daemonguard(*arguments, f"--kubeconfig={plane.kubeconfig}", "-o", "json")
    assert result.exit_code == 0, result.stderr
    return {each["name"]: each for each in json.loads(result.stdout)["daemonSets"]}


def nodes_by_owner(plane):
    return {name: set(pods) for (_, name), pods in daemon_pods(plane.api).items()}


def bind(plane, pod, name):
    binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": name}}
    plane.api.request("POST", f"{PODS}/{pod['metadata']['name']}/binding", binding)


def settle(plane, patch=None):
    """Has the controller look at each DaemonSet again, and binds the pods as a scheduler would."""
    for each in plane.api.items(DAEMON_SETS):
        seconds = each["spec"].get("minReadySeconds", 0) + 1
        plane.api.patch(each, {"spec": {"minReadySeconds": seconds, **(patch or {})}})
    plane.wait_until(
        lambda: all(
            each["status"].get("observedGeneration") == each["metadata"]["generation"]
            for each in plane.api.items(DAEMON_SETS)
        ),
        "the controller",
        interval=0.2,
    )
    for pods in daemon_pods(plane.api).values():
        for name, pod in pods.items():
            if not pod["spec"].get("nodeName"):
                bind(plane, pod, name)


def roll_out(plane, revision):
    """Returns once every pod is of the new template."""
    stamp = {"revision": str(revision)}
    settle(plane, {"template": {"metadata": {"annotations": stamp}}})

    def is_done():
        pods = [pod for each in daemon_pods(plane.api).values() for pod in each.values()]
        desired = sum(
            each["status"]["desiredNumberScheduled"] for each in plane.api.items(DAEMON_SETS)
        )
        return len(pods) == desired and all(
            pod["metadata"].get("annotations") == stamp for pod in pods
        )

    plane.wait_until(is_done, "the rollout", interval=0.2)
    settle(plane)


def create_generated(plane, random, name):
    while True:
        manifest = generated.daemon_set(random, name)
        manifest["spec"]["updateStrategy"] = {"rollingUpdate": {"maxUnavailable": "100%"}}
        manifest["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0
        try:
            return plane.api.create(manifest)
        except ApiError as error:
            if "values[" not in error.message:  # which newer API servers refuse
                raise


def change(plane, random, number):
    """The flags for what-if, and a function that makes the same change for real."""
    nodes = plane.api.items(kinds.NODE.path)
    tainted = [each for each in nodes if each["spec"].get("taints")]
    names = [each["metadata"]["name"] for each in random.sample(nodes, 3)]
    kind = ["taint", "label", "untaint", "add"][number % 4]
    if kind == "add":
        new = generated.node(random, "new-node")
        flags = [f"--label={key}={value}" for key, value in new["metadata"]["labels"].items()]
        flags += [f"--taint={Taint(**each)}" for each in new["spec"]["taints"]]
        return [*flags, "--label=new=true"], lambda: plane.api.create(new)
    if kind == "label":
        keys = random.sample(list(generated.LABELS), 3)
        words = [
            f"{keys[0]}-",
            *(f"{key}={random.choice(generated.LABELS[key])}" for key in keys[1:]),
        ]
    elif kind == "untaint" and tainted:
        target = random.choice(tainted)
        kind, names = "taint", [target["metadata"]["name"]]
        words = [f"{each['key']}:{each['effect']}-" for each in target["spec"]["taints"]]
    else:
        effect = "NoExecute" if number % 8 else "NoSchedule"
        kind, words = "taint", [f"dedicated={random.choice(['gpu', 'db'])}:{effect}"]
    flags = [*(f"--node={name}" for name in names), *(f"--{kind}={word}" for word in words)]
    return flags, lambda: plane.kubectl(kind, "nodes", *names, *words, "--overwrite")


@pytest.mark.timeout(0)  # every wait has its own bound, and the number of cases has none
def test_what_if_predicts_what_the_controller_then_does(plane, pytestconfig):
    random, seen = Random(pytestconfig.getoption("--differential-seed")), Counter()
    for name in generated.NODE_NAMES[:8]:
        plane.api.create(generated.node(random, name))
    for number in range(25):
        create_generated(plane, random, f"case-{number}")
    settle(plane)

    for number in range(case_count(pytestconfig, 300) // 25):
        flags, apply = change(plane, random, number)
        before, predicted = nodes_by_owner(plane), ask(plane, "what-if", "--pods", *flags)
        at_once = {
            name: nodes
            for name, each in predicted.items()
            if (nodes := before.get(name, set()) - {*each["lostAtOnce"]} | {*each["gained"]})
        }
        apply()
        plane.wait_until(
            lambda want=at_once: nodes_by_owner(plane) == want, f"{flags}", interval=0.2
        )
        settle(plane)
        assert nodes_by_owner(plane) == at_once, flags
        for name, each in predicted.items():
            assert {*each["lost"]} <= before.get(name, set()), flags
            seen.update({key: len(each[key]) for key in ("gained", "lostAtOnce", "lostAtRollout")})

        changed = {flag.partition("=")[2] for flag in flags if flag.startswith("--node=")}
        # In the other rounds the pods that were left behind meet the next change.
        if number % 8 == 0 or not changed:
            roll_out(plane, number)
            after = nodes_by_owner(plane)
            asked = changed or {"new-node"}
            for name, each in predicted.items():
                assert after.get(name, set()) & asked == asked - {*each["missing"]}, flags
        if not changed:
            remove_node(plane, "new-node")
    print(f"\n{dict(seen)}")
    assert all(seen.values()), seen


def remove_node(plane, name):
    """With its pods, since the controller that collects them does not run here."""

    def is_bare():
        settle(plane)
        return not plane.api.delete(PODS, fieldSelector=f"spec.nodeName={name}")["items"]

    plane.api.delete(node(name))
    plane.wait_until(is_bare, interval=0.2)


def test_audit_tells_the_pods_that_a_rollout_then_loses(plane, tmp_path):
    (tmp_path / "policy.yaml").write_text(policy(SILENT))

    def observed(*flags):
        entry = ask(plane, "audit", f"--policy={tmp_path / 'policy.yaml'}", *flags)["agent"]
        return {each["code"]: each["nodes"] for each in entry["observations"]}

    def status():
        return plane.api.get(daemon_set())["status"]

    for name in ("db", "slow", "web"):
        plane.api.create(node(name))
    plane.api.create(daemon_set(terminationGracePeriodSeconds=0))
    settle(plane)
    for name, pod in daemon_pods(plane.api)["default", "agent"].items():
        if name != "slow":
            plane.api.patch(
                f"{PODS}/{pod['metadata']['name']}/status", {"status": {"phase": "Running"}}
            )
    plane.api.create(node("gpu", "gpu:NoSchedule"))
    plane.kubectl("taint", "node", "db", "db:NoSchedule")
    settle(plane)
    plane.wait_until(lambda: status()["numberMisscheduled"] == 1)

    missed = {"missed": ["db", "gpu"]}
    assert observed() == missed | {"stranded": ["db", "gpu"], "pods-not-ready": []}
    assert observed("--pods") == missed | {
        "stranded": ["db"],
        "pods-pending": ["slow"],
        "pods-not-ready": ["web"],
        "pods-misscheduled": ["db"],
    }

    roll_out(plane, 1)
    assert nodes_by_owner(plane) == {"agent": {"slow", "web"}}
    assert "stranded" not in observed("--pods")

    controller = plane.processes["kube-controller-manager"]
    controller.freeze()
    try:
        plane.api.create(node("late"))
        lagging = observed("--pods")
    finally:
        controller.thaw()
    assert (lagging["status-differs"], lagging["pods-missing"]) == ([], ["late"])

"""The patches that `audit` prints, applied by real kubectl with the webhook on."""

import json

import pytest

from tests.support import ROOT
from tests.support.command_line import daemonguard
from tests.support.judging import CONTROL_PLANE, OS, exists, manifest, node
from tests.support.server import Server

STRICT = ROOT / "policies/strict/policy.yaml"
GPU = "nvidia.com/gpu"
FLEET = [
    node("web-1"),
    node("cp-1", {CONTROL_PLANE: ""}, f"{CONTROL_PLANE}:NoSchedule"),
    node("gpu-1", {f"{GPU}.present": "true"}, f"{GPU}=present:NoSchedule"),
    node("win-1", {OS: "windows"}),
]
LINUX = {OS: "linux"}
# Each with the pods that it has before and after its fix.
OFFENDERS = {
    "tenant/everywhere": ({"tolerations": [exists(None)]}, 4, 1),
    "tenant/any-system": ({}, 2, 1),
    "tenant/image-cache": ({"nodeSelector": LINUX, "tolerations": [exists(GPU)]}, 2, 1),
    "gpu-operator/plugin": ({"nodeSelector": LINUX, "tolerations": [exists(GPU)]}, 2, 1),
    "monitoring/agent": ({"nodeSelector": LINUX}, 1, 3),
}


@pytest.fixture(scope="module")
def control_plane_options():
    return {"controller_manager": True}


@pytest.fixture(scope="module")
def plane(control_plane, tmp_path_factory):
    for each in FLEET:
        control_plane.api.create(each)
    for namespace in {name.partition("/")[0] for name in OFFENDERS}:
        control_plane.kubectl("create", "namespace", namespace)
    for name, (pod, _, _) in OFFENDERS.items():
        control_plane.api.create(manifest(name, annotations={"owner": "someone"}, **pod))
    folder, flag = tmp_path_factory.mktemp("server"), f"--kubeconfig={control_plane.kubeconfig}"
    with Server(folder, STRICT.read_text(), flag) as server:
        server.register(control_plane, failure_policy="Fail")
        yield control_plane


@pytest.mark.parametrize("name", OFFENDERS)
def test_an_audits_fix_is_admitted_and_leaves_nothing_to_deny(plane, name):
    pod, before, after = OFFENDERS[name]

    def stored():
        return plane.api.get(manifest(name, **pod))

    def audited():
        options = f"--kubeconfig={plane.kubeconfig}", f"--policy={STRICT}", "-ojson"
        entries = json.loads(daemonguard("audit", *options).stdout)["daemonSets"]
        return next(each for each in entries if f"{each['namespace']}/{each['name']}" == name)

    def patch(operations):
        namespace, own_name = name.split("/")
        arguments = "patch", "daemonset", "-n", namespace, own_name, "--type=json"
        return plane.kubectl(*arguments, "-p", json.dumps(operations), check=False)

    plane.wait_until(lambda: stored()["status"]["desiredNumberScheduled"] == before)
    fix = audited()["fix"]
    if after < before:
        undeclared = [each for each in fix if each["path"].startswith("/spec/")]
        assert "rule no-surprise-drops" in patch(undeclared).stderr
    applied = patch(fix)
    assert applied.returncode == 0, applied.stderr
    plane.wait_until(lambda: stored()["status"]["desiredNumberScheduled"] == after)
    assert audited()["verdict"] != "deny"
    assert stored()["metadata"]["annotations"]["owner"] == "someone"

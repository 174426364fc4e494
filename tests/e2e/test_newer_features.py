"""What 1.34 shows of later releases: DeviceClasses behind a gate, and pod-level resources."""

import json
import os
from collections import Counter
from random import Random

import pytest

from tests.support import blocking, programs
from tests.support.api_client import ApiError
from tests.support.command_line import daemonguard
from tests.support.differential import case_count, daemon_pods
from tests.support.judging import write
from webhook.common.errors import InputError
from webhook.inputs.files.documents import Document
from webhook.inputs.manifests.manifest import manifest_from
from webhook.kube import kinds
from webhook.kube.running_pod import RunningPod
from webhook.placement.scheduler.admission import admit

GATE = "--feature-gates=DRAExtendedResource=true"
GPU, TPU = "example.com/gpu", "example.com/tpu"
POLICY = {
    "version": 1,
    "whenUnchecked": "deny",
    "rules": [{"name": "blocked", "check": "blocked-nodes"}],
}
RANGES = {
    "plain": None,
    "requests": {"type": "Container", "defaultRequest": {"cpu": "700m"}},
    "limits": {"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}},
    "most": {"type": "Pod", "max": {"cpu": "2"}},
    "least": {"type": "Pod", "min": {"cpu": "1"}},
}


@pytest.fixture(scope="module")
def control_plane_options():
    wanted = os.environ.get(programs.VERSION_VARIABLE) or programs.DEFAULT_VERSION
    if int(wanted.split(".")[1]) < 34:
        pytest.skip("needs Kubernetes 1.34")
    return {
        "controller_manager": True,
        "controllers": ["daemonset"],
        "scheduler": True,
        "api_server_flags": [GATE],
        "scheduler_flags": [GATE],
        "users": {"reader": []},
    }


def test_a_device_class_answers_for_a_resource_that_no_node_lists(control_plane, tmp_path):
    api, dra = control_plane.api, "resource.k8s.io/v1"
    api.create(blocking.manifest(dra, "DeviceClass", "gpus", spec={"extendedResourceName": GPU}))
    pool = {"name": "a", "generation": 1, "resourceSliceCount": 1}
    devices = {"driver": "example.com", "nodeName": "a", "pool": pool, "devices": [{"name": "d"}]}
    api.create(blocking.manifest(dra, "ResourceSlice", "a", spec=devices))
    api.create(blocking.node("a"))
    files = {}
    for name, resource in (("gpu", GPU), ("tpu", TPU)):
        subject = blocking.daemon_set(name, containers=[blocking.container(limits={resource: 1})])
        files[name] = write(tmp_path / f"{name}.yaml", subject)
    policy = write(tmp_path / "policy.yaml", POLICY)

    def check(name, kubeconfig=control_plane.kubeconfig):
        return daemonguard("check", files[name], "--policy", policy, "--kubeconfig", kubeconfig)

    assert (check("gpu").exit_code, check("tpu").exit_code) == (0, 1)
    assert "a DeviceClass answers for it" in check("gpu").stdout

    # With the permissions of 0.1.0 the two cannot be told apart, and neither is denied.
    resources = ",".join(kind.plural for kind in kinds.REQUIRED)
    control_plane.kubectl("create", "clusterrole", "old", "--verb=list", f"--resource={resources}")
    control_plane.kubectl(
        "create", "clusterrolebinding", "old", "--clusterrole=old", "--user=reader"
    )
    token = control_plane.tokens["reader"]
    client = control_plane.client_for(token)
    control_plane.wait_until(lambda: client.request("GET", kinds.NODE.path).status == 200)
    client.close()
    for name in files:
        result = check(name, control_plane.kubeconfig_for(token))
        assert (result.exit_code, "unless a DeviceClass answers" in result.stdout) == (0, True)

    def pod_of(name):
        return daemon_pods(api).get(("default", name), {}).get("a", {"spec": {}, "status": {}})

    for file in files.values():
        control_plane.kubectl("create", "-f", file)
    control_plane.wait_until(lambda: pod_of("gpu")["spec"].get("nodeName"), "the pod with a device")
    control_plane.wait_until(
        lambda: f"Insufficient {TPU}" in json.dumps(pod_of("tpu")["status"]), "the other to fail"
    )


def resources(random, chance):
    sizes = {"cpu": ["500m", "1", "1500m", "2", "3"], "memory": ["512Mi", "1Gi", "2Gi"]}
    return {
        side: {name: random.choice(sizes[name]) for name in sizes if random.random() < chance}
        for side in ("requests", "limits")
    }


def generated_spec(random):
    def container(name, **fields):
        return blocking.container(name, **resources(random, 0.25), **fields)

    spec = {
        "resources": resources(random, 0.45),
        "containers": [container(name) for name in "ab"[: random.randint(1, 2)]],
    }
    if random.random() < 0.3:
        spec["initContainers"] = [
            container("c", **random.choice([{}, {"restartPolicy": "Always"}]))
        ]
    oddity = random.randrange(40)
    if oddity == 0:
        spec["os"] = {"name": "windows"}
        spec["resources"]["limits"]["cpu"] = "3"
    elif oddity == 1:
        spec["resources"]["claims"] = [{"name": "a"}]
    elif oddity == 2:
        spec["resources"]["limits"][random.choice(["ephemeral-storage", GPU])] = "1"
    elif oddity == 3:
        spec["resources"]["limits"] |= {"hugepages-2Mi": "4Mi", "memory": "2Gi"}
        for each in spec["containers"]:
            pages = {"hugepages-2Mi": random.choice(["2Mi", "4Mi"]), "memory": "512Mi"}
            each["resources"]["limits"] |= pages
    return spec


def dry_run(api, manifest):
    try:
        return api.create(manifest, dryRun="All")
    except ApiError as error:
        if error.status not in (403, 422):
            raise
        return None


def is_read(manifest):
    try:
        return bool(manifest_from(Document(manifest, "generated")))
    except InputError:
        return False


def test_pod_level_resources_are_refused_and_defaulted_as_we_say(control_plane, pytestconfig):
    api, random = control_plane.api, Random(pytestconfig.getoption("--differential-seed"))
    large = blocking.node("large", cpu="64", memory="64Gi", **{"hugepages-2Mi": "1Gi"})
    large["status"]["nodeInfo"] = {"kubeletVersion": "v1.{}.0".format(api.get("/version")["minor"])}
    objects, seen = [large], Counter()
    for name, item in RANGES.items():
        api.create(blocking.manifest("v1", "Namespace", name))
        if item:
            metadata, spec = {"namespace": name}, {"limits": [item]}
            objects.append(
                api.create(blocking.manifest("v1", "LimitRange", "a", metadata, spec=spec))
            )

    for _ in range(case_count(pytestconfig, 600)):
        namespace, spec = random.choice(list(RANGES)), generated_spec(random)
        subject = blocking.daemon_set(namespace=namespace, **spec)
        is_valid = bool(dry_run(api, subject))
        assert is_read(subject) == is_valid, json.dumps(spec)
        if not is_valid:
            seen["invalid"] += 1
            continue
        outlook = blocking.Outlook(subject, *objects)
        pod = dry_run(api, blocking.manifest("v1", "Pod", "a", {"namespace": namespace}, spec=spec))
        assert bool(outlook.codes) == (pod is None), f"{namespace}: {json.dumps(spec)}"
        if pod:
            requests = RunningPod.from_raw(pod).requests
            assert admit(outlook.placement).requests == requests, f"{namespace}: {json.dumps(spec)}"
        seen.update(set(outlook.codes) or ["created"])

    print(f"\n{dict(seen)}")
    assert seen.keys() == {"invalid", "created", "pod-resources", "limit-range"}

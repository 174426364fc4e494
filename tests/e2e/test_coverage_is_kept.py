"""`coverage: 100%` admits a DaemonSet only if the real controller then has a pod for every node."""

import json
from collections import Counter
from random import Random

import pytest

from tests.support.api_client import ApiError
from tests.support.blocking import node
from tests.support.command_line import daemonguard
from tests.support.control_plane import CONTROLLERS
from tests.support.differential import case_count
from tests.support.generated_refusals import (
    CLUSTER_OBJECTS,
    generated_daemon_set,
    namespace_objects,
)

POLICY = "{version: 1, rules: [{name: everywhere, check: coverage, min: 100%}]}"
ROOMY = {"memory": "900Gi", "ephemeral-storage": "900Gi", "hugepages-2Mi": "1Gi", "cpu": "900"}
NODES = 3


@pytest.fixture(scope="module")
def control_plane_options():
    controllers = [*CONTROLLERS, "resourcequota"]
    return {"controller_manager": True, "controllers": controllers, "service_accounts": True}


def fill(plane, random, namespaces):
    """The quota controller works out what each quota has used."""
    for number in range(NODES):
        roomy = node(f"node-{number}")
        roomy["status"]["allocatable"] |= ROOMY | {"example.com/gpu": "900"}
        # Pod Security differs between releases, and the kubelets tell us which this is.
        roomy["status"]["nodeInfo"] = {"kubeletVersion": plane.api.get("/version")["gitVersion"]}
        plane.api.create(roomy)
    objects = [raw for name in namespaces for raw in namespace_objects(random, name)]
    for raw in (*CLUSTER_OBJECTS, *objects):
        plane.api.create({key: value for key, value in raw.items() if key != "status"})

    def are_counted():
        quotas = plane.api.get("/api/v1/resourcequotas")["items"]
        return all("hard" in quota["status"] for quota in quotas)

    plane.wait_until(are_counted, "the quotas' status")


def is_valid(api, daemon_set):
    try:
        api.create(daemon_set, dryRun="All")
    except ApiError:
        return False
    return True


def by_namespace(api, path, count):
    counts = Counter()
    for item in api.get(path)["items"]:
        counts[item["metadata"]["namespace"]] += count(item)
    return counts


def test_what_is_admitted_gets_every_pod_and_what_is_refused_was_denied(
    control_plane, pytestconfig, tmp_path
):
    api, random = control_plane.api, Random(pytestconfig.getoption("--differential-seed"))
    namespaces = [f"case-{number}" for number in range(case_count(pytestconfig, 60))]
    fill(control_plane, random, namespaces)
    generated = (generated_daemon_set(random, "agent", name) for name in namespaces)
    daemon_sets = [daemon_set for daemon_set in generated if is_valid(api, daemon_set)]
    (tmp_path / "policy.yaml").write_text(POLICY)
    for daemon_set in daemon_sets:
        (tmp_path / f"{daemon_set['metadata']['namespace']}.json").write_text(
            json.dumps(daemon_set)
        )

    options = f"--policy={tmp_path}/policy.yaml", f"--kubeconfig={control_plane.kubeconfig}"
    report = daemonguard("check", *tmp_path.glob("*.json"), *options, "-ojson")
    entries = {entry["namespace"]: entry for entry in json.loads(report.stdout)["daemonSets"]}
    admitted = {name for name, entry in entries.items() if entry["verdict"] != "deny"}
    causes = {
        words: {name for name, entry in entries.items() if words in json.dumps(entry["findings"])}
        for words in ("Pod Security", "ResourceQuota")
    }
    refused = set().union(*causes.values())
    for daemon_set in daemon_sets:
        api.create(daemon_set)

    def complete():
        pods = by_namespace(api, "/api/v1/pods", lambda _: 1)
        return {name for name, count in pods.items() if count == NODES}

    def with_a_refusal():
        events = by_namespace(
            api, "/api/v1/events", lambda event: event["reason"] == "FailedCreate"
        )
        return set(+events)

    control_plane.wait_until(lambda: admitted <= complete(), "every pod of those admitted")
    control_plane.wait_until(lambda: refused <= with_a_refusal(), "a refusal of those denied")
    assert not refused & complete()
    assert min(len(admitted), *map(len, causes.values())) >= 5, (admitted, causes)

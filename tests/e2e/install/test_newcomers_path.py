"""From nothing to an enforcing cluster, by the manual's own commands."""

import uuid
from contextlib import ExitStack

import yaml

from tests.support import ROOT
from tests.support.installation import REGISTRATION, Replica, is_answered
from tests.support.recipes import DOCS, Command, Reader

READY_ENDPOINT = {
    "apiVersion": "discovery.k8s.io/v1",
    "kind": "EndpointSlice",
    "metadata": {"name": "daemonguard", "labels": {"kubernetes.io/service-name": "daemonguard"}},
    "addressType": "IPv4",
    # Only `doctor` reads this. The API server calls the Service's own address.
    "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": True}}],
}


def create_the_example_cluster(plane):
    for name in ("fleet.yaml", "cluster.yaml"):
        for document in yaml.safe_load_all((ROOT / "examples" / name).read_text()):
            for item in document.get("items", [document]):
                if namespace := item["metadata"].get("namespace"):
                    plane.kubectl("create", "namespace", namespace, check=False)
                plane.kubectl("apply", "-f", "-", input=item)


def test_the_three_pages_lead_to_a_cluster_that_enforces(control_plane, tmp_path):
    plane, reader = control_plane, Reader(tmp_path / "clone", control_plane)
    create_the_example_cluster(plane)
    with ExitStack() as running:

        def act_as_the_kubelet(step):
            """A new replica stands in for the wait until the old one has the new policy."""
            if isinstance(step, Command) and step.text.startswith("helm upgrade"):
                running.close()
                plane.kubectl("apply", "-n", "daemonguard", "-f", "-", input=READY_ENDPOINT)
                replica = running.enter_context(Replica(plane, tmp_path / uuid.uuid4().hex))
                replica.wait_until(lambda: is_answered(plane))

        for page in ("install.md", "first-policy.md", "enforcing.md"):
            reader.follow(DOCS / page, after_each=act_as_the_kubelet)
    assert plane.api.get(REGISTRATION)["webhooks"][0]["failurePolicy"] == "Fail"

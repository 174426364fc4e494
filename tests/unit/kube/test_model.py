"""Python's field names are for our code. In data they are unknown fields, as for Kubernetes."""

import pytest
import yaml

from tests.support.input_cases import MINIMAL, document_of
from webhook.inputs.manifests.manifest import manifest_from
from webhook.inputs.snapshots.state import StateBuilder
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.pod import PodSpec
from webhook.kube.running_pod import RunningPod


def from_a_dump(raw):
    builder = StateBuilder()
    builder.add(kinds.DAEMON_SET, document_of(yaml.safe_dump(raw)))
    return next(iter(builder.build().cluster.daemon_sets.values()))


def from_a_manifest(raw):
    return manifest_from(document_of(yaml.safe_dump(raw))).daemon_set


# The webhook and the watch call model_validate.
@pytest.mark.parametrize("read", [from_a_manifest, from_a_dump, DaemonSet.model_validate])
def test_a_python_name_in_a_pod_spec_is_not_read(read):
    raw = yaml.safe_load(MINIMAL)
    clean = read(raw)
    raw["spec"]["template"]["spec"] |= {"os_name": "windows", "storage_volumes": [{"nfs": {}}]}
    assert read(raw) == clean


@pytest.mark.parametrize("kind", [kinds.NODE, kinds.NAMESPACE, kinds.RUNTIME_CLASS], ids=repr)
def test_a_python_name_beside_the_metadata_is_not_read(kind):
    raw = {"metadata": {"name": "a"}}
    extra = {"labels": {"a": "b"}, "node_selector": {"a": "b"}, "allocatable": {"cpu": 1}}
    assert kind.model.model_validate(raw | extra) == kind.model.model_validate(raw)


def test_a_python_name_in_a_pod_is_not_read():
    spec = {"containers": [{"ports": [{"host_port": 80}]}]}
    pod = RunningPod.from_raw({"metadata": {"name": "a"}, "spec": spec, "node_name": "n"})
    assert (pod.node, pod.host_ports) == ("", ())


def test_our_own_code_uses_python_names():
    assert PodSpec(os_name="windows") == PodSpec.model_validate({"os": {"name": "windows"}})
    assert PodSpec(os_name="windows").os_name == "windows"

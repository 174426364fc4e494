import json
from dataclasses import replace
from typing import get_args

import pytest
import yaml
from pydantic import BaseModel

from tests.support import ROOT
from tests.support.input_cases import ACCEPTED, MINIMAL, document_of
from webhook.common.errors import InputError, Location
from webhook.inputs.companions import companions_in, with_companions
from webhook.inputs.manifests.reading import read_manifests
from webhook.inputs.snapshots.format import snapshot_text
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSetStatus

SOURCE = ROOT / "tests/fixtures/snapshot-source.yaml"
# Users have committed files like this one. Never write it again; add another for a new version.
VERSION_1 = SOURCE.with_name("snapshot-v1.json")
IDLE = SOURCE.with_name("snapshot-v1-idle.json")
FIRST_FIELDS = json.loads(SOURCE.with_name("snapshot-v1-fields.json").read_text())
NODE = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n"


@pytest.fixture
def read(tmp_path):
    def read(*texts, companions=()):
        files = [tmp_path / f"{index}.yaml" for index in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        state = read_snapshots(list(map(str, files)))
        applied = companions_in(map(document_of, companions), [])
        return replace(state, cluster=with_companions(state.cluster, applied))

    return read


def written(state):
    return "".join(snapshot_text(state.cluster, state.revisions))


def content(state):
    fields = vars(state.cluster) | {"revisions": state.revisions, "memo": None, "uncaptured": None}
    nodes = state.cluster.fleet and state.cluster.fleet.nodes
    # Only a review compares the annotations of an installed DaemonSet.
    fields["daemon_sets"] = {key: kept.model_dump() for key, kept in fields["daemon_sets"].items()}
    return fields | {"fleet": nodes, "pods": sorted(state.cluster.pods, key=str)}


def test_a_snapshot_loses_nothing_that_the_engine_reads(read):
    for text in (SOURCE.read_text(), *(text for text in ACCEPTED if "generateName" not in text)):
        state = read(text)
        assert content(read(written(state))) == content(state)


def test_published_objects_survive_a_snapshot(read, corpus):
    for file in (*(corpus / "nodes").iterdir(), corpus / "fleet.yaml"):
        state = read_snapshots([str(file)])
        assert len(state.cluster.fleet) > 0
        assert content(read(written(state))) == content(state)
    state = read_snapshots(
        [
            str(corpus / "daemonsets" / name)
            for name in json.loads((corpus / "expected.json").read_text())
        ]
    )
    assert content(read(written(state))) == content(state)


def test_a_snapshot_holds_nothing_else(read):
    assert "SECRET" not in written(read(SOURCE.read_text()))


def test_a_snapshot_does_not_depend_on_the_order_of_its_source(read):
    source = yaml.safe_load(SOURCE.read_text())
    source["items"].reverse()
    assert written(read(yaml.safe_dump(source))) == written(read(SOURCE.read_text()))


def test_a_snapshot_is_a_list_in_json_and_in_yaml(read):
    state = read(SOURCE.read_text())
    parsed = json.loads(written(state))
    assert (parsed["apiVersion"], parsed["kind"], len(parsed["items"])) == ("v1", "List", 9)
    assert yaml.safe_load(written(state)) == parsed
    assert content(read(yaml.safe_dump(parsed))) == content(state)


def test_a_version_1_snapshot_always_loads_with_the_same_meaning():
    state = read_snapshots([str(VERSION_1)])
    key = ("monitoring", "agent")

    def as_first_read(each):
        agent = each.cluster.daemon_sets[key]
        later = dict.fromkeys(("abridged", "selector", "max_unavailable"), True)
        later["pod"] = {"security_context", "volumes"}
        first = agent.model_dump(exclude=later), agent.pod.storage_volumes
        return content(each) | {"daemon_sets": (list(each.cluster.daemon_sets), first)}

    assert as_first_read(state) == as_first_read(read_snapshots([str(SOURCE)]))
    assert state.revisions[key] == read_manifests([str(SOURCE)], None).daemon_sets[0].revision
    assert state.locations[key] == Location(str(VERSION_1), 4)
    assert state.cluster.fleet.nodes[1].pressures == ("DiskPressure",)
    assert state.cluster.daemon_sets[key].status.desired_number_scheduled == 2
    assert state.cluster.pods[1].requests == {"cpu": 750, "memory": 2**30 * 1000}


@pytest.mark.parametrize("status", ["{desiredNumberScheduled: 0}", "{observedGeneration: 1}"])
def test_a_status_whose_counts_are_all_zero_survives_a_snapshot(read, status):
    state = read(written(read(f"{MINIMAL}status: {status}")))
    (daemon_set,) = state.cluster.daemon_sets.values()
    assert daemon_set.status == DaemonSetStatus()


@pytest.mark.parametrize("status", ["", "status: {}"])
def test_a_snapshot_invents_no_status(read, status):
    (daemon_set,) = read(written(read(MINIMAL + status))).cluster.daemon_sets.values()
    assert daemon_set.status is None


def test_a_snapshot_of_the_first_release_with_zero_counts_and_a_restart_keeps_its_meaning():
    state = read_snapshots([str(IDLE)])
    idle = state.cluster.daemon_sets["monitoring", "idle"]

    assert (idle.status, idle.uid) == (DaemonSetStatus(), "0a1b2c3d")
    assert state.revisions[idle.key].restart == "2026-01-02T03:04:05Z"
    assert state.cluster.listed == {kinds.DAEMON_SET}


@pytest.mark.parametrize("field", kinds.DAEMON_SET.later_fields)
def test_a_snapshot_says_which_fields_it_captured(read, field):
    def captured(state):
        return state.cluster.knows(kinds.DAEMON_SET, field)

    dump, old = read(SOURCE.read_text()), read(VERSION_1.read_text())
    assert captured(dump)
    assert captured(read(written(dump)))
    assert not captured(old)
    assert not captured(read(written(old)))
    assert not captured(read(written(dump), VERSION_1.read_text()))


def paths_read_by(annotation, prefix=""):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for field in annotation.model_fields.values():
            alias = field.validation_alias
            path = prefix + ".".join(getattr(alias, "path", [alias]))
            yield path
            yield from paths_read_by(field.annotation, f"{path}.")
    for argument in get_args(annotation):
        yield from paths_read_by(argument, prefix)


@pytest.mark.parametrize("name", FIRST_FIELDS)
def test_a_field_that_the_first_snapshots_lack_is_among_its_kinds_later_fields(name):
    (kind,) = (kind for kind in kinds.ALL if kind.name == name)
    paths = set(getattr(kind.model, "_fields", None) or paths_read_by(kind.model))
    # Only whether there are any is read, and for an older snapshot the uid tells that.
    paths.discard("metadata.annotations")
    paths.discard("daemonguard.abridged")  # Our own mark, which no object has.
    later = {path for path in paths if path.startswith(kind.later_fields)}
    assert paths - later == set(FIRST_FIELDS[name])
    assert later >= set(kind.later_fields)


def test_a_daemon_sets_own_labels_and_leaves_survive_a_snapshot(read):
    metadata = "metadata:\n  labels: {v: 1.10}\n  annotations: {daemonguard/leaves: disk!=ssd}\n"
    state = read(written(read(MINIMAL.replace("metadata:\n", metadata, 1))))
    (daemon_set,) = state.cluster.daemon_sets.values()
    assert (daemon_set.labels, daemon_set.leaves) == ({"v": "1.10"}, "disk!=ssd")


def test_a_later_version_is_refused_before_its_items_are_read(read):
    text = VERSION_1.read_text().replace('"version":1', '"version":2').replace('"name"', '"id"')
    with pytest.raises(InputError, match="has version 2"):
        read(text)


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        (NODE, {kinds.NODE}),
        ("{apiVersion: v1, kind: NodeList, items: []}", {kinds.NODE}),
        ("{kind: List, daemonguard: {version: 1, listed: [Pod, Later]}, items: []}", {kinds.POD}),
        ("items: [{metadata: {name: a}, status: {nodeInfo: {}}}]", {kinds.NODE}),
    ],
)
def test_only_the_kinds_that_a_file_speaks_of_are_listed(read, text, listed):
    cluster = read(text).cluster
    assert cluster.listed == listed
    assert (cluster.fleet is not None) == (kinds.NODE in listed)


@pytest.mark.parametrize("kind", ["Nod", "Node.", " Node ", "Ndoe", "nodes", "\uff2eode"])
def test_a_node_with_a_misspelt_kind_is_not_dropped_in_silence(read, kind):
    with pytest.raises(InputError, match="did you mean Node"):
        read(f'{{apiVersion: v1, kind: "{kind}", metadata: {{name: a}}}}')


@pytest.mark.parametrize(
    ("version", "names"),
    [
        ("v1", "Binding ComponentStatus ConfigMap Endpoints Event PersistentVolume PodTemplate"),
        ("v1", "PersistentVolumeClaim ReplicationController ResourceQuota Secret Service Status"),
        ("v1", "ServiceAccount Role Route Template ImageStream Project Config"),
        ("apps/v1", "ControllerRevision Deployment ReplicaSet StatefulSet"),
    ],
)
def test_other_real_kinds_are_not_taken_for_misspellings(read, version, names):
    for name in names.split():
        assert read(f"{NODE}--- {{apiVersion: {version}, kind: {name}}}").cluster.fleet


def test_of_two_objects_with_one_name_the_later_counts(read):
    state = read(SOURCE.read_text(), SOURCE.read_text().replace("pool: gpu", "pool: new"))
    assert [node.labels.get("pool") for node in state.cluster.fleet.nodes] == [None, "new"]
    assert len(state.cluster.pods) == 2


def test_companions_add_objects_without_making_their_kind_listed(read):
    companion = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: new}}"
    cluster = read(NODE, companions=[companion]).cluster
    assert (list(cluster.priority_classes), cluster.listed) == (["new"], {kinds.NODE})


def test_a_companion_namespace_is_merged_as_apply_would_merge_it(read):
    companion = "{apiVersion: v1, kind: Namespace, metadata: {name: monitoring, labels: {a: b}}}"
    namespace = read(SOURCE.read_text(), companions=[companion]).cluster.namespaces["monitoring"]
    assert namespace.labels.keys() == {"a", "team", "kubernetes.io/metadata.name"}
    assert namespace.openshift_node_selector == ""


def test_nulls_in_a_node_mean_what_they_mean_to_the_server(read):
    (node,) = read(NODE + "  labels:\n    role:\nspec:\n  taints:\nstatus:\n").cluster.fleet.nodes
    assert (node.labels, node.taints) == ({"role": ""}, ())


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", None, "this file is empty"),
        ("{apiVersion: v1, kind: List, items: []}", None, "this file is empty"),
        (NODE.replace("v1", "longhorn.io/v1beta2"), None, "holds no kind that daemonguard reads"),
        ("No resources found", 1, "expected a Kubernetes object"),
        ("name: a", 1, "has no kind"),
        (NODE.replace("Node", "node"), 2, "did you mean Node?"),
        (NODE + "  labels: {gpu: true}", 5, 'write "true"'),
        (NODE.replace("name: a", "name: ''"), 4, "must not be empty"),
        (NODE + "  taints: []", 5, "did you mean spec.taints?"),
        (NODE + "  label: {a: b}", 5, "did you mean metadata.labels?"),
        (NODE + "spec:\n  taints: [{key: a, effect: NoSchedul}]", 6, "did you mean NoSchedule?"),
        (NODE + "spec:\n  taints: [{key: a}]", 6, "effect is required"),
        (NODE + "status:\n  allocatable: {memory: 1GB}", 6, "not a quantity"),
        (NODE.replace("Node", "Pod") + "spec: {containers: 1}", 1, "cannot read this Pod"),
        ("kind: NodeList\nmetadata: {continue: abc}\nitems: []", 2, "one page of a longer list"),
    ],
)
def test_a_bad_snapshot_is_refused_with_its_line_and_cause(read, text, line, cause):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert cause in refusal.value.cause
    assert refusal.value.location.line == line

import json
from datetime import UTC, datetime

import pytest
import yaml

from tests.support.input_cases import MINIMAL
from webhook.inputs.snapshots.format import snapshot_text
from webhook.inputs.snapshots.reading import read_snapshots
from webhook.kube import kinds

AGENT = yaml.safe_load(MINIMAL)
AGENT["metadata"] = {"name": "agent", "namespace": "default", "uid": "ours"}
OWNER = {"kind": "DaemonSet", "name": "agent", "uid": "ours", "controller": True}


def revision(number, suffix="abc", **metadata):
    return {
        "apiVersion": "apps/v1",
        "kind": "ControllerRevision",
        "metadata": {
            "name": f"agent-{suffix}",
            "namespace": "default",
            "labels": {"controller-revision-hash": suffix},
            "ownerReferences": [OWNER],
            "creationTimestamp": "2030-01-01T00:00:00Z",
        }
        | metadata,
        "revision": number,
        "data": {"spec": {"template": AGENT["spec"]["template"] | {"$patch": "replace"}}},
    }


@pytest.fixture
def read(tmp_path):
    def read(*objects):
        (tmp_path / "dump").write_text(json.dumps({"items": [AGENT, *objects]}))
        dump = read_snapshots([str(tmp_path / "dump")])
        (tmp_path / "saved").write_text("".join(snapshot_text(dump.cluster, dump.revisions)))
        saved = read_snapshots([str(tmp_path / "saved")])
        assert saved.cluster.revisions_of("ours") == dump.cluster.revisions_of("ours")
        assert saved.cluster.listed == dump.cluster.listed
        return saved

    return read


def test_revisions_come_oldest_first_with_the_digest_of_their_template(read):
    state = read(revision(10, "a"), revision(9, "b"))
    older, newer = state.cluster.revisions_of("ours")
    assert (older.revision, newer.revision) == (9, 10)
    assert newer.template == state.revisions["default", "agent"].template
    assert newer.became_current == datetime(2030, 1, 1, tzinfo=UTC)
    assert not state.cluster.revisions_of("theirs")


def test_a_reused_revision_became_current_when_its_number_was_written(read):
    managed = [
        {"time": "2030-03-03T00:00:00Z", "fieldsV1": {"f:metadata": {}}},
        {"time": "2030-02-02T00:00:00Z", "fieldsV1": {"f:revision": {}}},
    ]
    (reused,) = read(revision(3, managedFields=managed)).cluster.revisions_of("ours")
    assert reused.became_current == datetime(2030, 2, 2, tzinfo=UTC)


@pytest.mark.parametrize(
    "metadata",
    [
        {"name": "other-abc"},
        {"namespace": "other"},
        {"labels": {}},
        {"labels": {"controller-revision-hash": "abc", "controller.kubernetes.io/hash": "abc"}},
        {"ownerReferences": []},
        {"ownerReferences": [OWNER | {"uid": "earlier"}]},
        {"ownerReferences": [OWNER | {"controller": False}]},
    ],
)
def test_a_revision_that_the_controller_did_not_make_does_not_count(read, metadata):
    assert not read(revision(1, **metadata)).cluster.revisions_of("ours")


def test_a_broken_object_of_an_optional_kind_leaves_the_kind_out_in_silence(read):
    cluster = read(revision(1, "a"), revision("two", "b")).cluster
    assert (cluster.listed, cluster.unreadable) == ({kinds.DAEMON_SET}, {})
    assert not cluster.revisions_of("ours")

"""Manifests mean to us what they mean to a real API server."""

import pytest

from tests.support.api_client import ApiError
from tests.support.input_cases import ACCEPTED, MINIMAL, REFUSED, document_of, expression
from webhook.common.errors import InputError
from webhook.inputs.files.documents import Document, read_objects
from webhook.inputs.manifests.manifest import manifest_from
from webhook.kube.defaults import stored_spec

DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"


def dry_run(plane, raw):
    response = plane.api.request("POST", DAEMON_SETS, raw, dryRun="All", fieldValidation="Strict")
    if response.status >= 300:
        raise ApiError(response.status, response.json()["message"])
    return response.json()


def assert_same_as_stored(plane, document):
    ours = manifest_from(document)
    metadata = document.value["metadata"] | {"namespace": "default"}
    stored = dry_run(plane, document.value | {"metadata": metadata})
    theirs = manifest_from(Document(stored, "stored"))

    assert stored_spec(document.value["spec"]) == stored_spec(stored["spec"])
    assert ours.revision == theirs.revision
    assert ours.daemon_set.pod == theirs.daemon_set.pod


@pytest.mark.parametrize("text", ACCEPTED, ids=range(len(ACCEPTED)))
def test_an_accepted_manifest_has_the_revision_of_its_stored_object(control_plane, text):
    assert_same_as_stored(control_plane, document_of(text))


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_the_server_refuses_what_we_refuse(control_plane, text, cause):
    raw = document_of(text).value
    if "kind" in raw and "apiVersion" in raw:
        with pytest.raises(ApiError) as refusal:
            dry_run(control_plane, raw)
        assert refusal.value.status in (400, 422)
    else:
        result = control_plane.kubectl("apply", "--dry-run=server", "-f-", input=text, check=False)
        assert "not set" in result.stderr


def test_an_illegal_label_value_in_affinity_is_read_since_older_servers_take_it(control_plane):
    document = document_of(expression("key: a, operator: In, values: ['b c']"))
    manifest_from(document)
    if int(control_plane.api.get("/version")["minor"].rstrip("+")) < 33:
        assert_same_as_stored(control_plane, document)
    else:
        with pytest.raises(ApiError, match="a valid label must"):
            dry_run(control_plane, document.value)


def test_two_manifests_have_one_revision_only_if_the_server_stores_them_alike(control_plane):
    stored_by_revision = {}
    for text in ACCEPTED:
        document = document_of(text)
        stored = dry_run(control_plane, document.value)["spec"]
        assert stored_by_revision.setdefault(manifest_from(document).revision, stored) == stored


def test_what_kubectl_applies_and_prints_has_the_manifests_revision(control_plane):
    control_plane.kubectl("apply", "-f-", input=MINIMAL)
    for output in ("yaml", "json"):
        printed = control_plane.kubectl("get", "ds/agent", "--show-managed-fields", "-o", output)
        revision = manifest_from(document_of(printed.stdout)).revision
        assert revision == manifest_from(document_of(MINIMAL)).revision
    control_plane.kubectl("delete", "ds/agent")


def test_published_daemon_sets_are_read_as_the_server_reads_them(control_plane, corpus):
    accepted = refused = 0
    for file in sorted((corpus / "daemonsets").iterdir()):
        for document in read_objects(str(file)):
            if document.value.get("kind") != "DaemonSet":
                continue
            try:
                assert_same_as_stored(control_plane, document)
                accepted += 1
            except InputError:
                with pytest.raises(ApiError):
                    dry_run(control_plane, document.value | {"metadata": {"name": "refused"}})
                refused += 1
    assert accepted > refused > 0

import io
import json

import pytest

from tests.support.input_cases import (
    ACCEPTED,
    MINIMAL,
    REFUSED,
    document_of,
    in_container,
    in_pod,
    in_spec,
    toleration,
)
from webhook.common.errors import InputError, Location
from webhook.inputs.manifests.manifest import manifest_from
from webhook.inputs.manifests.reading import read_manifests


def manifest(text):
    return manifest_from(document_of(text))


def names(found):
    return [str(each.daemon_set) for each in found.daemon_sets]


def test_what_a_server_accepts_is_read():
    assert all(manifest(text).daemon_set.name.startswith("agent") for text in ACCEPTED)


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_what_a_server_refuses_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError) as refusal:
        manifest(text)
    assert cause in refusal.value.cause
    assert refusal.value.location.line


def test_a_refusal_points_at_the_line_of_the_value():
    with pytest.raises(InputError) as refusal:
        manifest(in_pod("nodeSelector:\n        a: b\n        example.com/ssd: on"))
    assert str(refusal.value) == (
        "test.yaml:17: spec.template.spec.nodeSelector[example.com/ssd]: "
        'unquoted on is a boolean, and text is needed; write "on"'
    )


@pytest.mark.parametrize(
    "text",
    [
        in_pod("schedulingGroup: {podGroupName: a}"),
        in_pod("workloadRef: {name: a}"),
        in_container("someNewField: 1"),
        toleration("key: a, operator: Gt, value: '5'"),
    ],
)
def test_what_a_newer_kubernetes_may_know_is_tolerated(text):
    assert manifest(text).revision != manifest(MINIMAL).revision


def test_a_null_in_a_selector_is_an_empty_value():
    assert manifest(in_pod("nodeSelector: {a: }")).daemon_set.pod.node_selector == {"a": ""}


def test_a_revision_tells_a_change_of_template_from_a_change_of_strategy():
    before = manifest(MINIMAL).revision
    slower = manifest(in_spec("minReadySeconds: 5")).revision
    reconfigured = manifest(in_container("env: [{name: A, value: b}]")).revision

    assert (slower.spec != before.spec, slower.template != before.template) == (True, False)
    assert reconfigured.template != before.template


def test_the_document_stays_as_it_was_written():
    text = in_pod("tolerations:")
    assert manifest(text).document.value == document_of(text).value


def test_folders_are_read_in_name_order_without_hidden_files_or_other_documents(tmp_path):
    files = {
        "b.yml": MINIMAL.replace("name: agent\nspec", "name: b\nspec"),
        "a/z.json": json.dumps(document_of(MINIMAL).value),
        "a/values.yaml": "replicas: 1\n---\n- {op: add}\n---\nwords",
        "a/kruise.yaml": MINIMAL.replace("apps/v1", "apps.kruise.io/v1alpha1"),
        "a/deployment.yaml": MINIMAL.replace("DaemonSet", "Deployment"),
        ".git/c.yaml": MINIMAL,
        ".hidden.yaml": MINIMAL,
        "README.md": "{{",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    found = read_manifests([str(tmp_path)], None)

    assert names(found) == ["default/agent", "default/b"]
    assert found.daemon_sets[1].document.locate("spec") == Location(str(tmp_path / "b.yml"), 5)


def test_the_given_namespace_is_for_objects_that_name_none(monkeypatch):
    documents = [
        MINIMAL,
        MINIMAL.replace("metadata:\n", "metadata:\n  namespace: own\n", 1),
        "{apiVersion: v1, kind: LimitRange, metadata: {name: limits}}\n",
        "{apiVersion: v1, kind: Namespace, metadata: {name: own}}\n",
        "{apiVersion: v1, kind: Service, metadata: {name: other}}\n",
    ]
    piped = io.TextIOWrapper(io.BytesIO("---\n".join(documents).encode()))
    monkeypatch.setattr("sys.stdin", piped)

    found = read_manifests(["-"], "given")

    assert names(found) == ["given/agent", "own/agent"]
    assert [each.value["metadata"] for each in found.companions] == [
        {"name": "limits", "namespace": "given"},
        {"name": "own"},
    ]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("kind: DeamonSet", "did you mean DaemonSet"),
        ("kind: Daemonset", "did you mean DaemonSet"),
        ("Kind: DaemonSet", "write `kind: DaemonSet`"),
    ],
)
def test_a_daemon_set_with_a_misspelt_kind_is_not_passed_over(tmp_path, kind, cause):
    (tmp_path / "a.yaml").write_text(MINIMAL.replace("kind: DaemonSet", kind))
    (error,) = read_manifests([str(tmp_path)], None).errors
    assert cause in error.cause


def test_one_bad_file_or_object_does_not_hide_the_others(tmp_path):
    (tmp_path / "a.yaml").write_text("kind: [DaemonSet")
    (tmp_path / "b.yaml").write_text(f"{in_spec('replicas: 1')}---\n{MINIMAL}")
    (tmp_path / "c.yaml").write_text("apiVersion: v1\nkind: Namespace\nmetadata: {name: 1}")

    found = read_manifests([str(tmp_path / "absent"), str(tmp_path)], None)

    assert (names(found), found.companions) == (["default/agent"], [])
    places = [str(error.location).removeprefix(f"{tmp_path}/") for error in found.errors]
    assert places == ["absent", "a.yaml:2", "b.yaml:15", "c.yaml:3"]


def test_a_status_is_kept_unless_it_is_a_generators_empty_one():
    def status(text):
        return manifest(f"{MINIMAL}status: {text}").daemon_set.status

    assert status("{numberMisscheduled: 2}").number_misscheduled == 2
    assert status("{}") is status("{numberReady: 0}") is None


def test_exactly_the_published_files_that_a_server_took_are_read(corpus):
    readable = {}
    for file in (corpus / "daemonsets").iterdir():
        found = read_manifests([str(file)], None)
        if not found.errors:
            readable[file.name] = {each.daemon_set.name for each in found.daemon_sets}
    expected = json.loads((corpus / "expected.json").read_text())
    assert readable == {file: set(daemon_sets) for file, daemon_sets in expected.items()}


@pytest.mark.parametrize(
    "text",
    [
        MINIMAL.replace(" ", "\xa0").replace(":\n", "\n"),
        '// exported\n{"apiVersion":"apps/v1","kind":"DaemonSet"}',
    ],
)
def test_a_manifest_that_yaml_reads_as_one_string_is_not_skipped(tmp_path, text):
    (tmp_path / "pasted.yaml").write_text(text)
    (error,) = read_manifests([str(tmp_path)], None).errors
    assert error.cause.startswith("expected a DaemonSet, found")


def test_a_deletion_timestamp_is_dropped_as_on_create():
    text = MINIMAL.replace(
        "metadata:\n", "metadata:\n  deletionTimestamp: 2030-01-01T00:00:00Z\n", 1
    )
    assert "deletionTimestamp" in document_of(text).value["metadata"]
    assert manifest_from(document_of(text)).daemon_set.deletion_timestamp == ""

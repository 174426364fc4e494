import json

import pytest

from tests.support.input_cases import MINIMAL, document_of, in_pod
from webhook.common.errors import InputError
from webhook.inputs.manifests.reading import read_manifests
from webhook.inputs.snapshots.reading import read_snapshots

AS_JSON = json.dumps(document_of(MINIMAL).value)
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: a, labels: {app: a, app: b}}\n"
JSON_SERVICE = '{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "name": "b"}}'
NODE = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n  labels:\n    os: linux\n"
DEEP = '{"a":' * 3000 + "1" + "}" * 3000


@pytest.fixture
def saved(tmp_path):
    def save(text, name="input"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return save


def in_yaml(first, second):
    return in_pod(f"securityContext: {first}\n      securityContext: {second}")


def in_json(first, second):
    twice = f'\n"securityContext": {first},\n"securityContext": {second}, "containers"'
    return AS_JSON.replace('"containers"', twice)


def in_json_list(first, second):
    return f'{{"kind": "List", "items": [{JSON_SERVICE}, {in_json(first, second)}]}}'


def in_json_array(first, second):
    return f"[{JSON_SERVICE}, {in_json(first, second)}]"


SPELLINGS = [(in_yaml, 16), (in_json, 3), (in_json_list, 3), (in_json_array, 3)]


@pytest.mark.parametrize("written", dict(SPELLINGS))
def test_equal_values_lose_nothing(saved, written):
    found = read_manifests([saved(written('{"a": 1, "b": [2]}', '{"b": [2.0], "a": 1}'))], None)
    assert (len(found.daemon_sets), found.errors, found.warnings) == (1, [], [])


@pytest.mark.parametrize("kind", ["Namespace", "ServiceAccount", "ResourceQuota"])
def test_the_rule_is_the_same_for_every_kind_that_is_read(saved, kind):
    (error,) = read_manifests([saved(SERVICE.replace("Service", kind))], None).errors
    assert error.cause.startswith("duplicate key app")


@pytest.mark.parametrize(("written", "line"), SPELLINGS)
@pytest.mark.parametrize("other", ['{"a": 2}', '{"a": true}', '{"a": "1"}', "null"])
def test_different_values_refuse_that_daemon_set_alone(saved, written, line, other):
    found = read_manifests([saved(written('{"a": 1}', other) + "\n---\n" + MINIMAL)], None)

    (error,) = found.errors
    assert error.location.line == line
    assert f"first on line {line - 1}; the values differ" in error.cause
    assert len(found.daemon_sets) == 1


@pytest.mark.parametrize(
    "text",
    [
        f"{SERVICE}---\n{MINIMAL}",
        f"{SERVICE}{SERVICE.replace('Service', 'ConfigMap')}---\n{MINIMAL}",
        f"{JSON_SERVICE}\n{AS_JSON}",
        f"kind: List\nitems:\n- {JSON_SERVICE}\n- {AS_JSON}",
        f"kind: List\nitems: &all\n- {JSON_SERVICE}\n- {AS_JSON}",
        f'{{"kind": "List", "items": [{JSON_SERVICE}, {AS_JSON}], "kind": "List"}}',
        f"image: a\nimage: b\n---\n{MINIMAL}",
    ],
    ids=range(7),
)
def test_an_object_that_is_skipped_may_have_any(saved, text):
    found = read_manifests([saved(text)], None)
    assert (len(found.daemon_sets), found.errors, found.warnings) == (1, [], [])


@pytest.mark.parametrize(
    "text",
    [
        MINIMAL + SERVICE,
        SERVICE + MINIMAL,
        MINIMAL + SERVICE + SERVICE.replace("Service", "ConfigMap"),
        MINIMAL + MINIMAL.replace("agent", "other"),
        f"{MINIMAL}items: []\nkind: List\n",
        f"items: [{AS_JSON}]\nkind: List\nitems: []\nkind: List\n",
        f"items: &a [{AS_JSON}]\nkind: List\nitems: []\n",
        f'{{"items": [{AS_JSON}], "kind": "List", "items": []}}',
        f'[{{"items": [{AS_JSON}], "kind": "List", "items": []}}]',
    ],
    ids=range(9),
)
def test_a_daemon_set_is_never_swallowed_by_the_next_object(saved, text):
    (error,) = read_manifests([saved(text)], None).errors
    assert "is a `---` missing" in error.cause


@pytest.mark.parametrize("use", ["*labels", "{<<: *labels}"])
def test_an_alias_brings_its_duplicates_along(saved, use):
    service = "{apiVersion: v1, kind: Service, metadata: {labels: &labels {a: b, a: c}}}"
    daemon_set = AS_JSON.replace('"containers"', f'"nodeSelector": {use}, "containers"')

    (error,) = read_manifests([saved(f"items:\n- {service}\n- {daemon_set}")], None).errors

    assert (error.location.line, error.cause[:15]) == (2, "duplicate key a")


def test_a_duplicate_beside_deep_managed_fields_is_found(saved):
    metadata = f'{{"managedFields": {DEEP},\n"name": "a", "name": "b"}}'
    with pytest.raises(InputError, match=":2: duplicate key name"):
        read_snapshots([saved(f'{{"apiVersion": "v1", "kind": "Node", "metadata": {metadata}}}')])


def test_a_snapshot_follows_the_same_rules(saved):
    state = read_snapshots([saved(f"{NODE}    os: linux\n---\n{SERVICE}")])
    assert state.cluster.fleet.nodes[0].labels == {"os": "linux"}

    with pytest.raises(InputError, match=":7: duplicate key os, first on line 6; the values diff"):
        read_snapshots([saved(f"{NODE}    os: windows\n")])


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("a: 1\nb: 2\na: 2", ":3: duplicate key a, first on line 1"),
        ("<<: {a: 1}\na: 2\na: 3", ":3: duplicate key a, first on line 2"),
        ("on: 1\n'true': 2", ":2: duplicate key true"),
        ('{"a": {"b": "{",\n"b": 2}}', ":2: duplicate key b, first on line 1"),
        ('{"a": [{"b": 1}, {"b": 1}],\n"a": 2}', ":2: duplicate key a"),
    ],
)
def test_policies_and_their_tests_follow_it_too(text, refusal):
    with pytest.raises(InputError, match=refusal):
        document_of(text)

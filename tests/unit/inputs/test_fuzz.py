"""Whatever a file holds, the result is a value or an InputError."""

import json
import random
from contextlib import suppress

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.input_cases import ACCEPTED, document_of
from tests.support.snapshots import state_of
from webhook.common.errors import InputError
from webhook.inputs.files.documents import Document, parse_documents, read_objects
from webhook.inputs.manifests.manifest import manifest_from
from webhook.inputs.snapshots.format import snapshot_text

PIECES = [
    *"{}[]:,-?&*!|>'\"#%@`\\\t\r\n\n\n   ~=.01e_\x00\ufeff\x85é",
    *["<<: ", "&a ", "*a", "---\n", "...\n", "!!int ", "!!binary ", "!!merge ", "{{", "- ", ": "],
    *["items", '"items":', "kind", "List", "null", "yes", ".inf", "1e999", "\\ud800", "%YAML 1.1"],
]
ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, "", "x", "\ud800", [], [None], [[]], ["x"], [{}], {}]
ODD_VALUES += [{"x": None}, {"name": 1}, {"tolerations": []}]

json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=15,
)


def paths_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from paths_in(value[step], (*path, step))


def with_an_odd_value(original, chance):
    parent = copy = json.loads(json.dumps(original))
    *steps, last = chance.choice(list(paths_in(copy))[1:])
    for step in steps:
        parent = parent[step]
    parent[last] = chance.choice(ODD_VALUES)
    return copy


@settings(max_examples=50)
@given(json_values)
def test_json_and_quoted_yaml_read_back_as_they_were_written(value):
    wrapped = {"value": value}
    for text in (json.dumps(wrapped, indent=1), yaml.safe_dump(wrapped, default_style='"')):
        assert json.dumps(document_of(text).value, sort_keys=True) == json.dumps(
            wrapped, sort_keys=True
        )


def test_damaged_text_is_read_or_refused(tmp_path, pytestconfig):
    chance = random.Random(pytestconfig.getoption("--differential-seed"))
    as_list = json.dumps({"items": [document_of(ACCEPTED[0]).value]}, indent=1)
    file, outcomes = tmp_path / "damaged", set()
    for _ in range(2000):
        text = chance.choice([chance.choice(ACCEPTED), as_list, ""])
        for _ in range(chance.randint(1, 4)):
            at = chance.randint(0, len(text))
            text = text[:at] + chance.choice(PIECES) + text[at + chance.choice([0, 0, 1, 9]) :]
        file.write_bytes(text.encode())
        try:
            for document in read_objects(str(file)):
                assert all(document.locate(*path).line for path in paths_in(document.value))
                manifest_from(document)
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_a_manifest_with_a_value_of_any_type_anywhere_is_read_or_refused(pytestconfig):
    chance = random.Random(pytestconfig.getoption("--differential-seed"))
    originals = [document_of(text).value for text in ACCEPTED]
    read = 0
    for _ in range(3000):
        with suppress(InputError):
            manifest_from(Document(with_an_odd_value(chance.choice(originals), chance), "odd"))
            read += 1
    assert 0 < read < 3000


def test_a_snapshot_with_a_value_of_any_type_anywhere_is_read_or_refused(pytestconfig):
    chance = random.Random(pytestconfig.getoption("--differential-seed"))
    fixture = pytestconfig.rootpath / "tests/fixtures/snapshot-v1.json"
    (original,) = parse_documents(fixture.read_bytes(), "snapshot")
    read = 0
    for _ in range(2000):
        small = original.value | {"items": [chance.choice(original.value["items"])]}
        with suppress(InputError):
            state = state_of(with_an_odd_value(small, chance))
            json.loads("".join(snapshot_text(state.cluster, state.revisions)))
            read += 1
    assert 0 < read < 2000

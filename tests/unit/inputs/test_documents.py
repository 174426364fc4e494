import json
import tracemalloc
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from tests.support.input_cases import MINIMAL, document_of
from webhook.common.errors import InputError
from webhook.inputs.files.documents import parse_documents, read_bytes, read_objects, validated
from webhook.inputs.files.json_events import JsonParser
from webhook.inputs.files.limits import MAX_DEPTH, MAX_FILE_BYTES

CLEAN = document_of(MINIMAL).value
AS_JSON = json.dumps(CLEAN, indent="\t")


@pytest.fixture
def objects(tmp_path):
    def read(content):
        file = tmp_path / "input"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_objects(str(file)))

    return read


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.mark.parametrize("text", [MINIMAL, AS_JSON], ids=["yaml", "json"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_reads_the_same_however_it_was_saved(objects, text, ending, encoding):
    (document,) = objects(text.replace("\n", ending).encode(encoding))
    assert document.value == CLEAN
    assert document.locate("metadata", "name").line == (4 if text is MINIMAL else 5)


@pytest.mark.parametrize(
    "text",
    [
        f"---\n# nothing\n---\n{MINIMAL}---\nnull\n---\n{MINIMAL}...\n",
        f"\ufeff{MINIMAL}---\n\ufeff{MINIMAL}",
        AS_JSON + AS_JSON,
        f"{AS_JSON}\n---\n{MINIMAL}",
        f"{AS_JSON} # a comment\n---\n{AS_JSON}",
        f"[{AS_JSON}, {AS_JSON}]",
        f'{{"kind": "List", "items": [{AS_JSON}, null, {{"items": [{AS_JSON}]}}]}}',
        f"items:\n- &a {json.dumps(CLEAN)}\n- *a\nkind: List\n---\nkind: List\nitems:\n",
    ],
    ids=range(8),
)
def test_objects_are_found_however_they_are_wrapped(objects, text):
    assert [document.value for document in objects(text)] == [CLEAN, CLEAN]


@pytest.mark.parametrize(
    "text",
    [
        '{"kind": "NodeList", "apiVersion": "v1",\n"items": [{"a": 1}]}',
        '{"apiVersion": "v1",\n"items": [{"a": 1}], "kind": "NodeList"}',
        "items:\n- a: 1\napiVersion: v1\nkind: NodeList",
    ],
)
def test_items_of_a_typed_list_take_its_kind(objects, text):
    (document,) = objects(text)
    assert document.value == {"apiVersion": "v1", "kind": "Node", "a": 1}
    assert document.locate("a").line == 2


@pytest.mark.parametrize(
    "text", ["a:\n  b:\n  - 1\n  - c: 2\n", '{"a":\n{"b": [\n"}\\"",\n{"c": 2}]}}']
)
def test_a_path_is_located_at_its_own_line_or_its_nearest_parents(text):
    document = document_of(text)
    paths = [("a",), ("a", "b"), ("a", "b", 0), ("a", "b", 1, "c"), ("a", "b", 7), ("a", "x", "y")]
    assert [document.locate(*path).line for path in paths] == [1, 2, 3, 4, 2, 1]
    assert document.child("a", "b").child(1).locate("c").line == 4


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
DEEP_BY_ALIAS = f"a: &a {'[' * 150}{']' * 150}\nb: {'[' * 150}*a{']' * 150}"
REFUSED = [
    ("a: 1\nname: {{ .Values.name }}", 2, "helm template"),
    ("{{- if .Values.enabled }}\na: 1\n{{- end }}", 1, "helm template"),
    ("a:\n  b: 1\n  {{- with .Values.c }}\n  c: 2", 3, "helm template"),
    ('a: 1\nb: {{ include "b" . }}-agent', 2, "helm template"),
    ("Name:   web-1\nRoles:  <none>\nLabels: a=b\n        c=d", 1, "`kubectl describe`; use"),
    ("Name:   edr\r\nSelector: a=b\r\nNode-Selector: <none>", 1, "`kubectl describe`; use"),
    ("NAME    STATUS\nweb-1   Ready", 1, "a table; use `kubectl get"),
    ("```yaml\na: 1\n```", 1, "not valid YAML"),
    ("# a\na:\xa01\nb: 2", 2, "no-break space"),
    ("a: 1\nb:\xa02\nc: 3", 2, "no-break space"),
    ("a:\n\tb: 1", 2, "indented with a tab"),
    ("a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> other", 3, "starts on line 2"),
    ("a: 1\nb: \x1b[0m", 2, "U+001B"),
    ("a: 1\n# café".encode("latin-1"), 2, "save the file as UTF-8"),
    (b"\x1f\x8b\x08", 1, "not UTF-8 text"),
    ("a:\n  b: 1\n c: 2", 3, "not valid YAML"),
    ('{"a": 1\n"b": 2}', 2, "not valid JSON"),
    ('{"items": [\n{"a": "b', 2, "cut short"),
    ('{"a": {"b": "NaN",\n"c": NaN}}', 2, "a number that Kubernetes cannot"),
    ('{"items": [{"a": 1,\n"b": 1e999}]}', 2, "a number that Kubernetes cannot"),
    ('{"a": ' + "9" * 5000 + "}", 1, "a number that Kubernetes cannot"),
    ("a: 1\nb: *star", 2, "needs quotes"),
    (BOMB, 16, "aliases expand to more than 1 MiB"),
    (f"a: &a {'x' * 2**20}\nb: [{'*a,' * 9}]", 2, "aliases expand"),
    (DEEP_BY_ALIAS, 2, "levels deep"),
    ("a: " + "[" * 100_000, 1, "levels deep"),
    (nested(100_000), 1, "levels deep"),
    (nested(MAX_DEPTH + 1), 1, "levels deep"),
    ("---\n" + nested(MAX_DEPTH + 1), 2, "levels deep"),
    (f'{{"managedFields": {nested(100_000)}}}', 1, "levels deep"),
    (f'{{"a": {{"managedFields": {nested(9000)} "b": 1}}}}', 1, "not valid JSON"),
    ('{"items": [{"a": 1},\n{"a": 1} {"a": 1}]}', 2, "not valid JSON"),
]


@pytest.mark.parametrize(("content", "line", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_bad_input_is_refused_with_its_line_and_cause(objects, content, line, cause):
    with pytest.raises(InputError) as refusal:
        objects(content)
    assert cause in refusal.value.cause
    assert refusal.value.location.line == line


@pytest.mark.parametrize("start", ["", "---\n"], ids=["json", "yaml"])
def test_nesting_up_to_the_limit_is_read(objects, start):
    assert objects(start + nested(MAX_DEPTH))[0].value == json.loads(nested(MAX_DEPTH))


@pytest.mark.parametrize(("start", "depth"), [("", 300), ("", 9000), ("--- ", 300), ("--- ", 990)])
def test_deep_managed_fields_do_not_spoil_a_dump(objects, start, depth):
    metadata = f'{{"managedFields": [{nested(depth)}],\n"name": "a"}}'
    (document,) = objects(f'{start}{{"items": [{{"kind": "Node", "metadata": {metadata}}}]}}')
    assert document.value["metadata"]["name"] == "a"
    assert document.locate("metadata", "name").line == 2


def test_a_json_file_is_searched_for_lines_once_and_only_on_demand(monkeypatch):
    document = document_of(json.dumps({"rules": [{"name": "a"}] * 2000}, indent=1))
    searches, events = [], JsonParser.events
    monkeypatch.setattr(JsonParser, "events", lambda at: searches.append(at) or events(at))
    assert (document.locate().line, len(searches)) == (1, 0)
    assert [document.locate("rules", at).line for at in range(2000)] == list(range(3, 6003, 3))
    assert len(searches) == 1


def test_braces_in_a_string_are_not_taken_for_a_template():
    assert document_of("rule: '{{ $labels.node }}'").value == {"rule": "{{ $labels.node }}"}


@pytest.mark.parametrize("start", ["", "--- "], ids=["json", "yaml"])
def test_a_long_list_is_never_whole_in_memory(tmp_path, start):
    text = start + json.dumps({"items": [{"kind": "Node", "a": [{}] * 50}] * 500})
    (tmp_path / "dump").write_text(text)
    documents = read_objects(str(tmp_path / "dump"))
    tracemalloc.start()
    count = sum(1 for _ in documents)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 500
    assert peak < 5 * len(text)  # as objects, it takes 17 times its length


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for name, cause in [("huge", "limit of 512 MiB"), ("absent", "no such file"), ("", "a folder")]:
        with pytest.raises(InputError, match=cause) as refusal:
            read_bytes(str(tmp_path / name))
        assert refusal.value.location.file == str(tmp_path / name)


def test_an_empty_file_has_no_documents():
    assert list(parse_documents(b"", "empty")) == []


class Circle(BaseModel, extra="forbid"):
    radius: int
    line_width: int = Field(1, alias="lineWidth")


class Drawing(BaseModel, extra="forbid"):
    shapes: list[Circle] = Field([], min_length=1)
    colour: Literal["red", "green"] = "red"
    title: str | list[str] = ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("color: red", "1: unknown key color; did you mean colour?"),
        ("x: 1", "1: unknown key x; the keys here are shapes, colour, title"),
        (
            "colour: gren",
            '1: colour: expected one of red, green, found "gren"; did you mean green?',
        ),
        ("shapes: []", "1: shapes: must not be empty"),
        ("shapes: round", '1: shapes: expected a list, found "round"'),
        ("shapes:\n- lineWidth: 2", "2: shapes[0]: radius is required"),
        (
            "shapes:\n- lineWidth: 2\n  raduis: 1",
            "3: shapes[0]: unknown key raduis; did you mean radius?",
        ),
        (
            "shapes:\n- radius: 1\n  side: 1",
            "3: shapes[0]: unknown key side; the keys here are radius, lineWidth",
        ),
        (
            "title:\n- a\n- no",
            '3: title[1]: unquoted no is a boolean, and text is needed; write "no"',
        ),
        ("- a", "1: expected a mapping, found a list"),
    ],
)
def test_a_models_complaint_is_told_in_plain_words(text, message):
    with pytest.raises(InputError) as refusal:
        validated(Drawing, document_of(text))
    assert str(refusal.value) == f"test.yaml:{message}"

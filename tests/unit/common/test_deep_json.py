import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.serving import nested
from webhook.common import deep_json
from webhook.common.deep_json import KEPT_DEPTH, TooCrowdedError, holds_more_than, parse_json

awkward_text = st.text('"\\{}[],:a\n<é😀', max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | awkward_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=12,
)


@given(values, values)
def test_what_lies_beside_a_deep_part_is_read_exactly(before, after):
    deep = nested(300, json.dumps(before))
    document = parse_json(f"[{json.dumps(before)}, {deep}, {json.dumps(after)}]".encode())
    assert (document[0], document[2]) == (before, after)


def test_documents_ten_thousand_levels_deep_are_equal_only_if_they_were():
    one, same, other = (parse_json(nested(10_000, leaf).encode()) for leaf in ("1", "1", "2"))
    assert one == same
    assert one != other


def test_only_what_lies_below_the_kept_depth_is_replaced():
    value = parse_json(nested(500).encode())
    for _ in range(KEPT_DEPTH):
        value = value["f:a"]
    assert value.startswith("sha256:")


@pytest.mark.parametrize(
    "text",
    ["", "{", "NaN", "[" * 5000, nested(500) + "}", nested(500)[:-1], "[" * 300 + '"', "1" * 9999],
    ids=lambda text: f"{text[:6]}..{text[-3:]}",
)
def test_what_is_not_json_is_a_value_error(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse_json(text.encode())


@pytest.mark.parametrize("item", [b"[],", b"{},", b'"ab",', b'{"a":{}},'])
def test_a_document_that_would_fill_the_memory_is_refused(item):
    with pytest.raises(TooCrowdedError):
        parse_json(b"[" + item * 4_000_000 + b"0]")


@pytest.mark.parametrize("item", ["[[[[]]]]", '{"a":{"b":{}}}', '"ab"', '"😀"', "1.5", "1000"])
def test_the_estimate_of_memory_is_not_too_low(item):
    data = f"[{','.join([item] * 20_000)}]".encode()
    tracemalloc.start()
    parse_json(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.05 * deep_json._parsed_size(data)


@pytest.mark.parametrize("padding", range(3))
def test_brackets_and_escaped_quotes_inside_a_long_string_are_only_text(padding):
    text = "x" * padding + '\\"[[[[[' * 700_000
    assert parse_json(json.dumps([text]).encode()) == [text]


def test_values_are_counted_at_every_depth():
    value = {"a": [1, 2, {"b": []}]}
    assert holds_more_than(4, value)
    assert not holds_more_than(5, value)

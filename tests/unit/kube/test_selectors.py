import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.common.globs import Globs
from webhook.kube.labels import Requirement, as_int64, is_label_key, is_label_value, parse_selector


def plain(text):
    return [(each.key, each.operator, *each.values) for each in parse_selector(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a=b", [("a", "In", "b")]),
        ("a == b", [("a", "In", "b")]),
        ("a=", [("a", "In", "")]),
        ("a!=b", [("a", "NotIn", "b")]),
        (" a , ! b ", [("a", "Exists"), ("b", "DoesNotExist")]),
        ("zone in (a, b),x.io/y notin(c)", [("zone", "In", "a", "b"), ("x.io/y", "NotIn", "c")]),
        ("a in (b,)", [("a", "In", "b", "")]),
        ("cores>8,cores<64", [("cores", "Gt", "8"), ("cores", "Lt", "64")]),
        ("plugin", [("plugin", "Exists")]),
    ],
)
def test_selectors_read_as_for_kubectl(text, expected):
    assert plain(text) == expected


@pytest.mark.parametrize(
    "text",
    ["", " ", "a=b,", ",a", "a b", "a in b", "a in (b", "!a=b", "a=b=c", "a>x", "a: b", "a=é"],
)
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(ValueError, match="selector"):
        parse_selector(text)


@given(st.text("ab1 =!<>(),./-\ninot", max_size=30))
def test_any_text_is_refused_or_gives_sound_requirements(text):
    try:
        selector = parse_selector(text)
    except ValueError:
        return
    assert selector
    assert not any(each.flaw() for each in selector)


WORD = st.from_regex(r"[a-z][a-z0-9]{0,4}", fullmatch=True)
REQUIREMENT = st.one_of(
    st.tuples(WORD, st.sampled_from(["In", "NotIn"]), st.lists(WORD, min_size=1, max_size=3)),
    st.tuples(WORD, st.sampled_from(["Exists", "DoesNotExist"]), st.just([])),
)
FORMS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


@given(st.lists(REQUIREMENT, min_size=1, max_size=4))
def test_a_written_selector_reads_back(requirements):
    text = ",".join(FORMS[op].format(key, ", ".join(values)) for key, op, values in requirements)
    assert plain(text) == [(key, op, *values) for key, op, values in requirements]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("007", 7),
        ("1_000", None),
        (" 1", None),
        ("1\n", None),
        ("\u0663", None),
        (str(2**63), None),
    ],
)
def test_numbers_read_as_in_go(text, number):
    assert as_int64(text) == number


def test_the_limits_of_keys_and_values():
    assert is_label_value("a" * 63)
    assert not any(map(is_label_value, ["a" * 64, "-5", "a\n", "a b"]))
    assert is_label_key("a" * 253 + "/" + "b" * 63)
    assert not any(map(is_label_key, ["", "/a", "A.io/b", "a/b/c", "a" * 254 + "/b"]))


def test_a_negative_bound_voids_a_comparison():
    assert "not a legal label value" in Requirement(key="a", operator="Gt", values=("-5",)).flaw()


@given(st.text("ab*?.", max_size=7), st.text("ab?.", max_size=8))
def test_a_star_is_the_only_wildcard(pattern, text):
    expected = re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text)
    assert (text in Globs([pattern])) == bool(expected)

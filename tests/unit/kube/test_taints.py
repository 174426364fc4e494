import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.common.flow_yaml import flow_yaml
from webhook.inputs.files.documents import parse_documents
from webhook.kube.node import Node
from webhook.kube.pod import PodSpec
from webhook.kube.taints import EFFECTS, Taint, parse_taint, parse_taint_pattern
from webhook.kube.tolerations import Toleration, Tolerations, first_match
from webhook.placement.conventions import Conventions
from webhook.placement.fleet import Fleet
from webhook.placement.taint_table import taint_table


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("a", ("a", None, None)),
        ("a=", ("a", "", None)),
        ("a:NoExecute", ("a", None, "NoExecute")),
        ("x.io/a=b:NoSchedule", ("x.io/a", "b", "NoSchedule")),
    ],
)
def test_a_part_that_is_left_out_is_none(text, parts):
    assert parse_taint_pattern(text) == parts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a=b", "needs an effect"),
        ("a:noschedule", "did you mean NoSchedule"),
        (":NoSchedule", "not a legal key"),
        ("a=b c:NoSchedule", "not a legal value"),
    ],
)
def test_a_malformed_taint_says_what_is_wrong(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_taint(text)


@given(st.lists(st.sampled_from([*"ab=:/.- \n", *EFFECTS]), max_size=7).map("".join))
def test_any_text_is_refused_or_reads_back_as_written(text):
    try:
        pattern = parse_taint_pattern(text)
    except ValueError:
        return
    assert str(pattern) == text


VALUES = st.sampled_from(["", "x", "5", "7", "07"])
TAINTS = st.builds(Taint, key=st.sampled_from("ab"), value=VALUES, effect=st.sampled_from(EFFECTS))
TOLERATIONS = st.builds(
    Toleration,
    key=st.sampled_from(["", "a", "b"]),
    operator=st.sampled_from(["", "Equal", "Exists", "Gt", "Lt", "Odd"]),
    value=VALUES,
    effect=st.sampled_from(["", *EFFECTS]),
).filter(lambda item: item.key or item.operator == "Exists")


@given(st.lists(TOLERATIONS, max_size=6), TAINTS)
def test_the_index_finds_the_first_match_of_a_scan(tolerations, taint):
    expected = next((item for item in tolerations if item.tolerates(taint)), None)
    assert Tolerations(tolerations).first(taint) is expected
    assert first_match(tolerations, taint) is expected


@given(st.lists(TOLERATIONS, max_size=4), st.lists(TAINTS, max_size=4))
def test_the_taint_table_stops_a_pod_where_a_scan_would(tolerations, taints):
    fleet = Fleet(Node(name=f"n{at}", taints=[taint]) for at, taint in enumerate(taints))
    taints_in_use = taint_table(fleet, Conventions()).untolerated(PodSpec(tolerations=tolerations))
    assert {tainted.taint for tainted in taints_in_use} == {
        taint
        for taint in taints
        if taint.effect != "PreferNoSchedule" and not first_match(tolerations, taint)
    }


@pytest.mark.parametrize(("value", "tolerated"), [("7", True), ("5", False), ("07", False)])
def test_gt_is_strict_and_takes_canonical_numbers_only(value, tolerated):
    taint = Taint(key="sla", value=value, effect="NoSchedule")
    assert Toleration(key="sla", operator="Gt", value="5").tolerates(taint) == tolerated


@given(st.sampled_from(["y", "On", "null", "1e3", "007", "", "a.b/c", "e1"]) | st.text(max_size=8))
def test_a_snippet_reads_back_as_the_same_text(value):
    (document,) = parse_documents(f"- {flow_yaml({'value': value})}".encode(), "snippet")
    assert document.value == [{"value": value}]

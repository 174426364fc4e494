"""YAML means to us what it means to the real kubectl, which needs no server for this."""

import json
import random
import subprocess

import pytest

from tests.support import programs
from tests.support.input_cases import document_of
from webhook.common.errors import InputError

WORDS = """
y Y yes Yes YES yEs n N no on On oN off OFF true True tRue null Null nULL ~ = <<
1e3 1E3 1e+3 1e-3 1.0 1. .5 +.5 -.5 ._5 .5_5 . -0 -0.0 1e21 1e400 1.10 1.2.3
0o17 017 089 0x1F 0X1f -0x1F 0x 0b11 -0b11 0b-11 0b2 1_000 _1 1_ 0_7 1:30 190:20:30
9223372036854775807 9223372036854775808 18446744073709551616 -9223372036854775809
0xFFFFFFFFFFFFFFFF 0x1FFFFFFFFFFFFFFFF 2001-01-01 2001-01-01T10:00:00Z 500m 1Gi ١٢
"""
AWKWARD = [
    *WORDS.split(),
    *["", "!!str 1", '!!int "1"', "!!float 1", "!!binary aGk=", "!custom 1", "! 1", "!!set {a}"],
    *["'yes'", '"1e3"', r'"\x41\u00e9\N"', "'it''s'", "a #b", "a#b", "|\n    a\n", ">-\n    1\n"],
    "{1: a, true: b, 1.5: c, 1e3: d, 0x10: e, n: f, 0.123456789012: g, 2001-01-01: h}",
    "{a: 1, <<: {a: 2, b: 2}}",
    "{<<: {a: 2, b: 2}, a: 1}",
    "{<<: [{a: 1}, {a: 2, b: 2}]}",
    "{<<: {a: 1}, <<: {b: 1}}",
    "{'<<': {a: 1}}",
    "[&a {b: &c yes}, *a, *c, {<<: *a}]",
]
UNREADABLE = [".inf", "-.INF", ".nan", "!!bool x", "!!int 1.5", "{~: a}", "{[a]: b}", "*a"]
UNREADABLE += ["{<<: 1}", "&a [*a]", "a: b", "@a", "{{ a }}"]


def holding(values):
    fields = "".join(f"  v{index}: {value}\n" for index, value in enumerate(values))
    return f"apiVersion: example.com/v1\nkind: Values\nmetadata: {{name: a}}\nvalues:\n{fields}"


def kubectl_reads(text):
    command = [programs.require("kubectl"), "label", "--local", "-f-", "a=b", "-ojson"]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", timeout=120)


def alike(ours, theirs):
    """As JSON sees them: true is not 1, and a large double is printed without a point."""
    if type(ours) is float and type(theirs) is int:
        theirs = float(theirs)
    return json.dumps(ours, sort_keys=True) == json.dumps(theirs, sort_keys=True)


def assert_read_alike(values):
    text = holding(values)
    theirs = json.loads(kubectl_reads(text).stdout)["values"]
    ours = document_of(text).value["values"]
    differences = {
        value: (ours[key], theirs[key])
        for key, value in zip(ours, values, strict=True)
        if not alike(ours[key], theirs[key])
    }
    assert differences == {}


def test_awkward_values_are_read_as_kubectl_reads_them():
    assert_read_alike(AWKWARD)


def test_generated_near_numbers_are_read_as_kubectl_reads_them(pytestconfig):
    chance = random.Random(pytestconfig.getoption("--differential-seed"))
    pieces = [*"0001178899__..++--eExXobBafT", "0x", "0b", "0o", "1:", "4611686018427387904"]
    values = {"".join(chance.choices(pieces, k=chance.randint(1, 6))) for _ in range(20_000)}
    assert_read_alike(sorted(value for value in values if value != "-" and value[-1] != ":"))


@pytest.mark.parametrize("value", UNREADABLE)
def test_what_kubectl_cannot_read_is_refused(value):
    assert kubectl_reads(holding([value])).returncode != 0
    with pytest.raises(InputError, match=r"test\.yaml:5"):
        document_of(holding([value]))

import math
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.kube.quantity import format_quantity, parse_quantity

SCALES = {"": 1, "n": Fraction(1, 10**9), "m": Fraction(1, 1000), "k": 1000, "G": 10**9}
SCALES |= {"Ki": 2**10, "Gi": 2**30, "e7": 10**7, "E-5": Fraction(1, 10**5)}


@given(st.integers(0, 10**9), st.text("0123456789", max_size=120), st.sampled_from(list(SCALES)))
def test_parsing_is_exact_and_rounds_up_to_thousandths(whole, fraction, suffix):
    exact = Fraction(f"{whole}.{fraction}0") * SCALES[suffix]

    assert parse_quantity(f"{whole}.{fraction}{suffix}") == math.ceil(exact * 1000)


@given(st.integers(-(2**62), 2**62), st.sampled_from([1, 1000, 1024000]))
def test_formatting_loses_nothing(number, scale):
    milli = number // scale * scale

    assert parse_quantity(format_quantity(milli)) == milli


@given(st.text("0123456789.+-eEiKMmnu _\n") | st.text() | st.floats() | st.none() | st.booleans())
def test_anything_gives_a_number_or_a_value_error(written):
    with suppress(ValueError):
        assert isinstance(parse_quantity(written), int)


@pytest.mark.parametrize(
    "written", ["1e999999999999999999", "9" * 1_000_000], ids=["power", "long"]
)
def test_a_vast_quantity_is_larger_than_any_node_without_being_expanded(written):
    assert 2**63 * 1000 < parse_quantity(written) < 10**300

"""The API server and we accept the same quantities, and read the same number from each."""

import re
from fractions import Fraction
from random import Random

from tests.support.api_client import ApiError
from tests.support.blocking import limit_range
from tests.support.differential import case_count
from tests.support.generated_quantities import AWKWARD, quantity
from webhook.kube.quantity import parse_quantity

SCALES = {suffix: Fraction(1000) ** power for power, suffix in enumerate("m kMGTPE", start=-1)}
SCALES |= {f"{suffix}i": 1024**power for power, suffix in enumerate("KMGTPE", start=1)}


def stored_thousandths(api, written):
    """The server's canonical form is a whole number and a suffix, read here without our parser."""
    try:
        stored = api.create(limit_range(type="Pod", max={"cpu": written}), dryRun="All")
    except ApiError as error:
        if error.status != 400:
            raise
        return None
    canonical = stored["spec"]["limits"][0]["max"]["cpu"]
    number, suffix = re.fullmatch(r"([+-]?[0-9.]+(?:[eE][+-]?[0-9]+)?)(.*)", canonical).groups()
    return Fraction(number) * SCALES[suffix or " "] * 1000


def our_thousandths(written):
    try:
        return parse_quantity(written)
    except ValueError:
        return None


def test_quantities_mean_what_they_mean_to_the_api_server(control_plane, pytestconfig):
    random = Random(pytestconfig.getoption("--differential-seed"))
    spellings = [*AWKWARD, *(quantity(random) for _ in range(case_count(pytestconfig, 1000)))]

    theirs = {each: stored_thousandths(control_plane.api, each) for each in spellings}

    differing = {
        each: (our_thousandths(each), value)
        for each, value in theirs.items()
        if our_thousandths(each) != value
    }
    assert not differing, "\n".join(f"{each!r}: {pair}" for each, pair in differing.items())
    assert 0 < list(theirs.values()).count(None) < len(theirs) / 4

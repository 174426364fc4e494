"""Resource quantities, held exactly as whole thousandths: the finest that the API server stores."""

import re
from functools import lru_cache
from typing import Annotated

from pydantic import PlainValidator

from webhook.common import deadline
from webhook.common.text import shortened

_QUANTITY = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*))?"
    r"(?:[eE](?P<exponent>[+-]?[0-9]+)|(?P<suffix>[KMGTPE]i|[numkMGTPE]))?"
)
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_LARGEST_BINARY = (2**63 - 1) * 1000
# Beyond this a number is larger than any node, or smaller than a thousandth, whatever its digits.
_MOST_DIGITS = 100


def parse_quantity(quantity: object) -> int:
    """Thousandths of the unit, rounded away from zero. Raises ValueError."""
    if isinstance(quantity, bool) or not isinstance(quantity, str | int | float):
        raise ValueError(f"{quantity!r} is not a quantity")
    text = str(quantity).strip(" ")
    return _parse_cached(text) if len(text) < 32 else _parse(text)


def _parse(text: str) -> int:
    deadline.check()  # Building the model of a huge template has no other loop of ours.
    match = _QUANTITY.fullmatch(text) if text else None
    if match is None:
        raise _unreadable(text)
    fraction = match["fraction"] or ""
    digits = (match["whole"] + fraction).lstrip("0")
    power = 3 - len(fraction) + _POWERS_OF_TEN.get(match["suffix"], 0)
    if exponent := match["exponent"]:
        size = int(exponent.lstrip("+-").lstrip("0")[:12] or "0")
        power += -size if exponent[0] == "-" else size
    # Kubernetes reads a suffix with no digits as 0, but only where its int64 fast path applies.
    if not (match["whole"] or fraction) and (power < -6 or match["suffix"] in ("Pi", "Ei")):
        raise _unreadable(text)
    if len(digits) > _MOST_DIGITS:
        power += len(digits) - _MOST_DIGITS - 1
        digits = digits[:_MOST_DIGITS] + ("1" if digits[_MOST_DIGITS:].strip("0") else "0")
    power = max(-2 * _MOST_DIGITS, min(power, _MOST_DIGITS))
    scaled = int(digits or "0") << _POWERS_OF_TWO.get(match["suffix"], 0)
    milli: int = scaled * 10**power if power >= 0 else -(-scaled // 10**-power)
    if match["suffix"] in _POWERS_OF_TWO:
        milli = min(milli, _LARGEST_BINARY)
    return -milli if match["sign"] == "-" else milli


def _unreadable(text: str) -> ValueError:
    shown = shortened(text, 40)
    return ValueError(f"{shown!r} is not a quantity; write it like 500m, 2, 128Mi or 1G")


_parse_cached = lru_cache(maxsize=4096)(_parse)


def format_quantity(milli: int) -> str:
    """The shortest exact spelling, as in 1500m, 2 or 512Mi."""
    units, remainder = divmod(milli, 1000)
    if remainder:
        return f"{milli}m"
    spellings = [str(units)]
    if units:
        for suffix, power in _POWERS_OF_TWO.items():
            if units % 2**power == 0:
                spellings.append(f"{units >> power}{suffix}")
        for suffix, power in _POWERS_OF_TEN.items():
            if power > 3 and units % 10**power == 0:
                spellings.append(f"{units // 10**power}{suffix}")
    return min(spellings, key=len)


Quantity = Annotated[int, PlainValidator(parse_quantity)]
ResourceList = dict[str, Quantity]

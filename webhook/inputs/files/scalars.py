"""What a YAML scalar means to kubectl, whose rules are neither quite YAML 1.1 nor 1.2."""

import base64
import math
import re
import struct

Scalar = str | int | float | bool | None

_WORDS: dict[str, bool | None] = {
    spelling: meaning
    for words, meaning in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_NUMBER_STARTS = frozenset("+-.0123456789")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(0[0-7]*)|[1-9][0-9]{0,19})")
_SIGNED_BINARY = re.compile(r"0b[-+][01]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_DOT_FLOAT = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_INT64 = range(-(2**63), 2**63)
_TAG_PREFIX = "tag:yaml.org,2002:"
_TAGGED_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "float": (int, float),
    "null": (type(None),),
}


def plain_value(text: str) -> Scalar:
    """The value of an unquoted scalar. Dates and times stay strings."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("Kubernetes cannot hold this number; if it is text, put it in quotes")
    number = _number(text)
    return text if number is None else number


def tagged_value(text: str, tag: str) -> Scalar:
    """The value of a scalar with an explicit tag. kubectl ignores tags that it does not know."""
    name = tag.removeprefix(_TAG_PREFIX)
    if name == "binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise ValueError("a !!binary value is not base64") from None
    if name not in _TAGGED_TYPES:
        return text
    value = plain_value(text)
    if type(value) not in _TAGGED_TYPES[name]:
        raise ValueError(f"this value is not a !!{name}")
    return value


def json_number(number: float) -> int | float:
    """JSON has one kind of number, so `1.0` and `1e3` reach the API server as integers."""
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def key_text(value: Scalar) -> str:
    """A mapping key as the string that it becomes in JSON: `on:` is the key "true"."""
    if value is None:
        raise ValueError("a key is empty or null; if it is meant as text, put it in quotes")
    if isinstance(value, bool):
        return "true" if value else "false"
    return _single_precision_text(value) if isinstance(value, float) else str(value)


def _number(text: str) -> int | float | None:
    if text[0] == "." and not _DOT_FLOAT.fullmatch(text):
        return None
    digits = text.replace("_", "")
    integer = None
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match[2] else 0)
    elif _SIGNED_BINARY.fullmatch(digits):
        integer = int(digits[2:], 2)
    if integer is not None and integer in _INT64:
        return integer
    if integer is not None and digits[0].isdigit() and 0 < integer < 2**64:
        return float(integer)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return json_number(number)
    return None


def _single_precision_text(number: float) -> str:
    """kubectl prints a fractional key with the fewest digits that tell float32 values apart."""
    try:
        single = struct.pack("f", number)
        shorter = (f"{number:.{digits}g}" for digits in range(1, 18))
        return next(text for text in shorter if struct.pack("f", float(text)) == single)
    except OverflowError:
        return ".inf" if number > 0 else "-.inf"

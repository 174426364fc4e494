"""The types of what policy authors write."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)
from pydantic.alias_generators import to_camel

from webhook.common.errors import unknown_name
from webhook.common.times import parse_duration, parse_time
from webhook.kube.labels import Selector, is_label_key, is_label_value, parse_selector
from webhook.kube.taints import EFFECTS, Taint, TaintPattern, parse_taint, parse_taint_pattern

T = TypeVar("T")

NonEmpty = Field(min_length=1)


class PolicyModel(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _is_given(cls, value: Any) -> Any:
        # A forgotten `expires:` must not read as "never".
        if value is None:
            raise ValueError("has no value; give one, or remove the key")
        return value


class Bound(NamedTuple):
    """A count of nodes, or a percentage of a set held as a fraction so that nothing is rounded."""

    text: str
    numerator: int
    # None for a count.
    denominator: int | None = None

    def __str__(self) -> str:
        return self.text

    @property
    def is_percentage(self) -> bool:
        return self.denominator is not None

    @property
    def is_everything(self) -> bool:
        return self.numerator == self.denominator

    def as_minimum(self, total: int) -> int:
        """The fewest nodes, of so many, that reach this bound."""
        if self.denominator is None:
            return self.numerator
        return -(-total * self.numerator // self.denominator)

    def as_maximum(self, total: int) -> int:
        """The most nodes, of so many, that stay within this bound."""
        if self.denominator is None:
            return self.numerator
        return total * self.numerator // self.denominator


_PERCENTAGE = r"^([0-9]{1,3})(?:\.([0-9]{1,6}))?%$"


def parse_bound(written: object) -> Bound:
    if type(written) is int and written >= 0:
        return Bound(str(written), written)
    if isinstance(written, str) and (match := re.fullmatch(_PERCENTAGE, written)):
        decimals = match[2] or ""
        numerator, denominator = int(match[1] + decimals), 100 * 10 ** len(decimals)
        if numerator <= denominator:
            return Bound(written, numerator, denominator)
    raise ValueError(f"expected a count such as 3, or a percentage up to 100%, found {written!r}")


def _parse_day(text: str) -> date:
    if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        raise ValueError(f"expected a date such as 2027-03-31, found {text!r}")
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text} is not a day of the calendar") from None


def _parse_day_or_time(text: str) -> date:
    if len(text) <= len("2027-03-31"):
        return _parse_day(text)
    if (time := parse_time(text)) is None or not 1970 < time.year < 9999:
        raise ValueError(f"expected a time with its zone, as 2027-03-31T18:00:00Z, found {text!r}")
    return time


def _duration(text: str) -> str:
    if parse_duration(text) > timedelta(days=7):
        raise ValueError(f"{text} is longer than a week")
    return text


def from_text(parse: Callable[[str], T]) -> PlainValidator:
    """Validates a field that is written as text and held as what `parse` makes of it."""

    def validate(written: Any) -> T:
        if not isinstance(written, str):
            found = "a mapping" if isinstance(written, dict) else repr(written)
            raise ValueError(f"expected text in quotes, found {found}")
        return parse(written)

    return PlainValidator(validate, json_schema_input_type=str)


def _matching(pattern: str, advice: str) -> AfterValidator:
    return _such_that(re.compile(pattern).fullmatch, advice)


def _such_that(is_legal: Callable[[str], object], advice: str) -> AfterValidator:
    def validate(text: str) -> str:
        if not is_legal(text):
            raise ValueError(f"{text!r} {advice}")
        return text

    return AfterValidator(validate)


def _defined_set(name: str, info: ValidationInfo) -> str:
    """The policy's loader gives the names of its sets as the context."""
    if info.context is not None and name not in info.context:
        raise ValueError(unknown_name("node set", name, info.context))
    return name


WrittenBound = Annotated[
    Bound,
    PlainValidator(parse_bound),
    WithJsonSchema(
        {"anyOf": [{"type": "integer", "minimum": 0}, {"type": "string", "pattern": _PERCENTAGE}]}
    ),
]
WrittenDay = Annotated[date, from_text(_parse_day)]
# A datetime is a date too.
WrittenDayOrTime = Annotated[date, from_text(_parse_day_or_time)]
WrittenDuration = Annotated[str, from_text(_duration)]
WrittenTaint = Annotated[
    Taint,
    from_text(parse_taint),
    WithJsonSchema({"type": "string", "pattern": f":({'|'.join(EFFECTS)})$"}),
]
WrittenSelector = Annotated[Selector, from_text(parse_selector)]
WrittenTaintPattern = Annotated[TaintPattern, from_text(parse_taint_pattern)]
LabelKey = Annotated[str, _such_that(is_label_key, "is not a legal label key")]
LabelValue = Annotated[str, _such_that(is_label_value, "is not a legal label value")]
_NAME = "^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"
RuleName = Annotated[
    str,
    _matching(_NAME, "is not a name: use up to 63 letters, digits, dots, dashes and underscores"),
    WithJsonSchema({"type": "string", "pattern": _NAME}),
]
ObjectName = Annotated[
    str,
    _matching(
        r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?",
        "is not the name of an object: use lower-case letters, digits, dots and dashes",
    ),
    WithJsonSchema({"type": "string", "minLength": 1}),
]
ClusterPatterns = Annotated[tuple[Annotated[str, NonEmpty], ...], NonEmpty]

_SCOPE = r"^(?:\*|[a-z0-9*-]+/[a-z0-9.*-]+)$"
ScopePattern = Annotated[
    str,
    _matching(
        _SCOPE,
        "is not namespace/name in lower case, with * as the only wildcard, as in monitoring/*",
    ),
    WithJsonSchema({"type": "string", "pattern": _SCOPE}),
]
Scope = Annotated[tuple[ScopePattern, ...], NonEmpty]
TaintPatterns = Annotated[tuple[WrittenTaintPattern, ...], NonEmpty]
NodeSetName = Annotated[str, AfterValidator(_defined_set), Field(description="A node set.")]

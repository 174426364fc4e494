"""Labels, and the requirements that selectors and affinities place on them."""

import re
from collections.abc import Collection, Mapping

from pydantic import Field

from webhook.common.text import some_of
from webhook.kube.model import KubeModel

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
DNS_LABEL = r"[a-z0-9]+(?:-+[a-z0-9]+)*"
_VALUE = re.compile(f"(?:{_NAME})?")
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){DNS_LABEL}(?:\.{DNS_LABEL})*/)?{_NAME}")
_INTEGER = re.compile(r"[+-]?[0-9]{1,63}")

_WORD = r"[^\s=!<>(),]"
_REQUIREMENT = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_WORD}++)
      | (?P<key>{_WORD}++)\s*+(?:
            (?P<sign>==|=|!=|<|>)\s*+(?P<value>{_WORD}*+)
          | (?P<set>in|notin)\s*+\((?P<values>[^()]*+)\)
        )?
    )\s*+(?:(?P<more>,)|\Z)""",
    re.VERBOSE | re.ASCII,
)
_OPERATORS = {
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


def is_label_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    return _VALUE.fullmatch(text) is not None


def as_int64(text: str) -> int | None:
    """The number as Go reads it. Python's `int` also takes `1_000`, spaces and any size."""
    if not _INTEGER.fullmatch(text):
        return None
    number = int(text)
    return number if -(2**63) <= number < 2**63 else None


def shown_value(value: str) -> str:
    return value or '""'


class Requirement(KubeModel):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    @property
    def only_excludes(self) -> bool:
        """Whether a node needs no label to meet it."""
        return self.operator in ("NotIn", "DoesNotExist")

    def __str__(self) -> str:
        if not self.values:
            return f"{self.key} {self.operator}"
        values = [shown_value(value) for value in self.values[:5]]
        return f"{self.key} {self.operator} [{some_of(values, len(self.values), limit=5)}]"

    def flaw(self) -> str | None:
        """Why Kubernetes cannot parse this. A term with such a requirement matches no node."""
        if not is_label_key(self.key):
            return f"{self.key!r} is not a legal label key"
        for value in self.values:
            if not is_label_value(value):
                return f"{value!r} is not a legal label value"
        match self.operator:
            case "In" | "NotIn":
                return None if self.values else f"{self.operator} needs at least one value"
            case "Exists" | "DoesNotExist":
                return f"{self.operator} takes no values" if self.values else None
            case "Gt" | "Lt":
                sound = len(self.values) == 1 and as_int64(self.values[0]) is not None
                return None if sound else f"{self.operator} needs one whole number"
        return f"{self.operator!r} is not an operator"

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether one object's labels satisfy a requirement that has no flaw."""
        return holds(self.operator, self.values, labels.get(self.key))


def holds(operator: str, values: Collection[str], value: str | None) -> bool:
    """Whether a label meets a requirement. None stands for a label that is absent."""
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    number, bound = as_int64(value or ""), as_int64(min(values, default=""))
    if number is None or bound is None:
        return False
    return number > bound if operator == "Gt" else number < bound


class LabelSelector(KubeModel):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )


Selector = tuple[Requirement, ...]


def parse_selector(text: str) -> Selector:
    """As for `kubectl -l`: `a=b,c in (d, e),!f`. Raises ValueError, for an empty selector too."""
    if not text.strip():
        raise ValueError("the selector is empty")
    requirements = []
    position = 0
    while True:
        match = _REQUIREMENT.match(text, position)
        if match is None:
            where = f"from {text[position:]!r}" if text[position:].strip() else "after its comma"
            raise ValueError(
                f"cannot read the selector {text!r} {where}; "
                "write it as for kubectl -l: key=value, key!=value, key in (a, b), key or !key"
            )
        requirement = _requirement(match)
        if flaw := requirement.flaw():
            raise ValueError(f"in the selector {text!r}, {flaw}")
        requirements.append(requirement)
        if not match["more"]:
            return tuple(requirements)
        position = match.end()


def _requirement(match: re.Match[str]) -> Requirement:
    if match["absent"]:
        return Requirement(key=match["absent"], operator="DoesNotExist")
    operator = match["sign"] or match["set"]
    if not operator:
        return Requirement(key=match["key"], operator="Exists")
    values = match["values"].split(",") if match["set"] else [match["value"]]
    return Requirement(
        key=match["key"],
        operator=_OPERATORS[operator],
        values=tuple(value.strip(" \t\r\n") for value in values),
    )


def selector_text(selector: Selector) -> str:
    """The inverse of `parse_selector`."""
    return ",".join(map(_requirement_text, selector))


def _requirement_text(requirement: Requirement) -> str:
    key, operator, values = requirement.key, requirement.operator, requirement.values
    if not values:
        return key if operator == "Exists" else f"!{key}"
    if values[1:]:
        return f"{key} {operator.lower()} ({','.join(values)})"
    return key + {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[operator] + values[0]


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.matches(labels) for requirement in selector)

"""Label selectors as `kubectl -l` takes them."""

import re
from collections.abc import Mapping

from webhook.kube.labels import Requirement

Selector = tuple[Requirement, ...]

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


def parse_selector(text: str) -> Selector:
    """The requirements of `a=b,c in (d, e),!f`. Raises ValueError, for an empty selector too."""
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

"""Refuses a DaemonSet with a field that is misspelt, misplaced or of the wrong type."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from webhook.common.errors import InputError, did_you_mean
from webhook.common.spelling import most_similar
from webhook.common.text import shortened
from webhook.inputs.files.document import Document, FieldPath, dotted
from webhook.inputs.files.validation import wrong_type
from webhook.inputs.manifests import schema
from webhook.kube.defaults import TEXT_MAPS
from webhook.kube.quantity import parse_quantity

_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    schema.TEXT: (str,),
    schema.BOOL: (bool,),
    schema.INT: (int,),
    schema.INT_OR_TEXT: (int, str),
    schema.QUANTITY: (int, float, str),
}
# High enough to let the real `schedulingGroup` pass beside `schedulingGates`, and low enough to
# take `priorityClass` for `priorityClassName`.
_NEAR_MISS = 0.85


def check_shape(document: Document) -> None:
    _check(document.value, "DaemonSet", document, ())


def _check(value: Any, expected: str, document: Document, path: FieldPath) -> None:
    if value is None:
        return
    if expected == schema.UNREAD:
        _refuse_misplaced_within(value, document, path)
    elif expected in _PYTHON_TYPES:
        _check_scalar(value, expected, document, path)
    elif expected.startswith("["):
        if not isinstance(value, list):
            raise wrong_type("a list", document, *path)
        for index, item in enumerate(value):
            _check(item, expected[1:-1], document, (*path, index))
    elif not isinstance(value, dict):
        raise wrong_type("a mapping", document, *path)
    elif expected.startswith("{"):
        for key, item in value.items():
            _refuse_misplaced(key, item, document, path)
            _check(item, expected[1:-1], document, (*path, key))
    else:
        _check_struct(value, expected, document, path)


def _check_scalar(value: Any, expected: str, document: Document, path: FieldPath) -> None:
    if type(value) not in _PYTHON_TYPES[expected]:
        raise wrong_type(expected, document, *path)
    if expected == schema.QUANTITY:
        try:
            parse_quantity(value)
        except ValueError as error:
            raise document.error(shortened(str(error), 200), *path) from None


def _check_struct(value: dict[str, Any], struct: str, document: Document, path: FieldPath) -> None:
    fields = schema.STRUCTS[struct]
    for key, item in value.items():
        if key in fields:
            _check(item, fields[key], document, (*path, key))
        elif cause := _why_unknown(key, struct, document, path):
            raise InputError(cause, document.locate(*path, key))
        else:
            _refuse_misplaced_within(item, document, (*path, key))


def _why_unknown(key: str, struct: str, document: Document, path: FieldPath) -> str | None:
    """None for a field that a newer Kubernetes may know."""
    fields = schema.STRUCTS[struct]
    # A comma in an unquoted env value turns the rest of it into a key.
    is_secret = document.may_be_secret(*path) and path and not did_you_mean(key, fields)
    unknown = f"unknown field {'' if is_secret else shortened(key, 80) + ' '}{_inside(path)}"
    if key in schema.FOREIGN_FIELDS:
        return f"{unknown}: {schema.FOREIGN_FIELDS[key]}"
    if near := _near_miss(key, struct):
        return f"{unknown}; did you mean {near}?"
    if (misplaced := _misplaced(key, path)) or (struct in schema.GROWING and key.isidentifier()):
        return misplaced
    return unknown + (did_you_mean(key, fields) or f"; the fields here are {', '.join(fields)}")


@lru_cache(maxsize=1024)
def _near_miss(key: str, struct: str) -> str | None:
    fields, letters = schema.STRUCTS[struct], sorted(key.lower())
    swapped = (name for name in fields if sorted(name.lower()) == letters)
    return next(swapped, None) or most_similar(key, fields, at_least=_NEAR_MISS)


def _refuse_misplaced_within(value: Any, document: Document, path: FieldPath) -> None:
    if path[-1] == "managedFields":
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            _refuse_misplaced_within(item, document, (*path, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            _refuse_misplaced(key, item, document, path)
            _refuse_misplaced_within(item, document, (*path, key))


def _refuse_misplaced(key: str, value: Any, document: Document, path: FieldPath) -> None:
    is_users_own = path[-1] in (*TEXT_MAPS, "options") and not isinstance(value, dict | list)
    if key in schema.PLACEMENT_FIELDS and not is_users_own:
        raise InputError(str(_misplaced(key, path)), document.locate(*path, key))


def _misplaced(key: str, path: FieldPath) -> str | None:
    """Says where the field belongs: of several places, the one nearest to where it is."""
    here = tuple(step for step in path if isinstance(step, str))
    homes = [home for home, struct in _PLACES if key in schema.STRUCTS[struct]]
    if not homes:
        return None
    home = min(homes, key=lambda home: _distance(home, here))
    return f"{key} does not belong {_inside(path)}; it belongs {_inside(home)}"


def _places(struct: str, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    yield path, struct
    for name, field_type in schema.STRUCTS[struct].items():
        if (inner := field_type.strip("[]")) in schema.STRUCTS:
            yield from _places(inner, (*path, name))


_PLACES = tuple(_places("DaemonSet", ()))


def _distance(one: FieldPath, other: FieldPath) -> int:
    shared = 0
    while shared < min(len(one), len(other)) and one[shared] == other[shared]:
        shared += 1
    return len(one) + len(other) - 2 * shared


def _inside(path: FieldPath) -> str:
    return f"under {dotted(path)}" if path else "at the top level"

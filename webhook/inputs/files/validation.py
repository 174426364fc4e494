"""A document checked against a pydantic model, with the first fault told in plain words."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from webhook.common.errors import InputError, Location, did_you_mean, unknown_name
from webhook.common.text import shortened
from webhook.inputs.files.document import Document, FieldPath, dotted, has_step

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "bool": "true or false",
    "date": "a date such as 2027-03-31",
    "dict": "a mapping",
    "float": "a number",
    "frozen": "a list",
    "int": "a whole number",
    "list": "a list",
    "mapping": "a mapping",
    "model": "a mapping",
    "sequence": "a list",
    "set": "a list",
    "string": "text",
    "tuple": "a list",
}
_WRONG_TYPE = re.compile(r"([a-z]+)_(?:\w+_)?(?:type|parsing|float|inexact)")


def require_version(document: Document, expected: int) -> None:
    """Call this first, so that a newer file is refused for its version and not for its keys."""
    version = document.value.get("version", expected)
    if type(version) is not int or version != expected:
        advice = "; remove the quotes" if version == str(expected) else ""
        cause = f"this daemonguard reads version {expected}, not {version!r}{advice}"
        raise document.error(cause, "version")


def require_known(what: str, name: object, known: Collection[str], at: Document) -> None:
    if name is None:
        raise at.error(f"the {what} is left empty")
    if not isinstance(name, str) or name not in known:
        raise at.error(unknown_name(what, str(name), known))


def refuse_repeats(what: str, places: Iterable[tuple[str, Location]]) -> None:
    seen: dict[str, Location] = {}
    for name, location in places:
        if name in seen:
            raise InputError(f"the {what} {name} is given twice; first at {seen[name]}", location)
        seen[name] = location


def validated(model: type[M], document: Document, context: object = None) -> M:
    try:
        return model.model_validate(document.value, context=context)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
        error = min(errors, key=lambda error: _rank(error, errors[0], document))
        raise _explained(error, model, document) from None


def described(value: Any) -> str:
    """A value as an error message shows it."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if value is None:
        return "an empty value"
    return shortened(json.dumps(value, ensure_ascii=False, default=str), 80)


def wrong_type(expected: str, document: Document, *path: str | int) -> InputError:
    """The error for a value of the wrong type, with the quoted form where that is the fix."""
    value = document.child(*path).value
    is_secret = document.may_be_secret(*path)
    if expected == "text" and isinstance(value, bool | int | float):
        found = "a boolean" if isinstance(value, bool) else "a number"
        if is_secret:
            return document.error(f"this is {found}, and text is needed; put it in quotes", *path)
        written = shortened(document.spelling(*path) or json.dumps(value), 80)
        cause = f'unquoted {written} is {found}, and text is needed; write "{written}"'
        return document.error(cause, *path)
    found = "plain text" if is_secret and isinstance(value, str | int | float) else described(value)
    return document.error(f"expected {expected}, found {found}", *path)


def _rank(error: ErrorDetails, first: ErrorDetails, document: Document) -> tuple[bool, int]:
    """Unknown keys first, as a typo also causes "missing". Of a union's errors, the deepest."""
    path, first_path = _path(error, document.value), _path(first, document.value)
    is_within_first = path[: len(first_path)] == first_path and first["type"] != "missing"
    return error["type"] != "extra_forbidden", -len(path) if is_within_first else 0


def _path(error: ErrorDetails, value: Any) -> FieldPath:
    """The steps of the error's location that are in the data; the others name union members."""
    path = []
    for step in error["loc"]:
        if has_step(value, step):
            path.append(step)
            value = value[step]
    return tuple(path)


def _explained(error: ErrorDetails, model: type[BaseModel], document: Document) -> InputError:
    kind, context = error["type"], error.get("ctx", {})
    path = _path(error, document.value)
    if kind == "extra_forbidden":
        return _unknown_key(error["loc"], path, model, document)
    if kind == "missing":
        return document.error(f"{error['loc'][-1]} is required", *path)
    if kind in ("literal_error", "enum"):
        return _not_one_of(context["expected"], document, path)
    if kind in ("too_short", "string_too_short") and context["min_length"] == 1:
        return document.error("must not be empty", *path)
    if (match := _WRONG_TYPE.fullmatch(kind)) and match[1] in _EXPECTED:
        return wrong_type(_EXPECTED[match[1]], document, *path)
    message = str(context.get("error") or error["msg"])
    return document.error(re.sub(r"^(Input|String|Value) should", "must", message), *path)


def _not_one_of(expected: str, document: Document, path: FieldPath) -> InputError:
    value = document.child(*path).value
    choices = [choice.strip("'") for choice in re.split(r", | or ", expected) if choice != "''"]
    hint = did_you_mean(value, choices) if isinstance(value, str) else ""
    wanted = choices[0] if len(choices) == 1 else f"one of {', '.join(choices)}"
    return document.error(f"expected {wanted}, found {described(value)}{hint}", *path)


def _unknown_key(
    steps: FieldPath, path: FieldPath, model: type[BaseModel], document: Document
) -> InputError:
    key, known = str(steps[-1]), _keys_at(model, steps[:-1])
    hint = did_you_mean(key, known) or (f"; the keys here are {', '.join(known)}" if known else "")
    parent = f"{dotted(path[:-1])}: " if path[:-1] else ""
    return InputError(f"{parent}unknown key {shortened(key, 80)}{hint}", document.locate(*path))


def _keys_at(model: type[BaseModel], steps: Sequence[str | int]) -> list[str]:
    """A step that is no field, such as an index, stays with its model."""
    for step in steps:
        model = next(_models_in(_annotations(model).get(str(step))), model)
    return list(_annotations(model))


def _annotations(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)

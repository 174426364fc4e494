"""Objects as JSON gives them, before any model."""

from typing import Any

from pydantic import ValidationError

Json = dict[str, Any]


def field_at(raw: object, *path: str) -> Any:
    """The value at a path of keys, or None where the path ends early."""
    for key in path:
        raw = raw.get(key) if isinstance(raw, dict) else None
    return raw


def items_at(raw: object, *path: str) -> list[Any]:
    """The list at a path of keys, or an empty one if anything else is there."""
    items = field_at(raw, *path)
    return items if isinstance(items, list) else []


def without_empty(value: Any) -> Any:
    """Without the fields that mean the same as no field, such as `value: ""`."""
    if isinstance(value, dict):
        return {
            key: without_empty(item) for key, item in value.items() if item not in ("", None, [])
        }
    return list(map(without_empty, value)) if isinstance(value, list) else value


def mappings_in(items: object) -> list[Json]:
    """Those in a list. Anything else has none."""
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def first_fault(error: Exception) -> str:
    """Why a raw object could not be modelled, in one line that quotes none of it."""
    if not isinstance(error, ValidationError):
        return f"{type(error).__name__}: {error}"
    fault = error.errors(include_url=False, include_input=False)[0]
    cause = fault["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, fault['loc'])) or 'object'}: {cause}"

"""New values, spelled as the text around them is."""

import json
from typing import Any, NamedTuple

from webhook.common.flow_yaml import flow_yaml
from webhook.editing.outline import Node


class Habits(NamedTuple):
    """How one object is written."""

    is_json: bool
    # What a mapping's keys, and a list's dashes, are indented by under their parent's key.
    indent: str
    list_indent: str
    # A dash and the spaces after it.
    dash: str
    # What follows `:` and `,` in flow style. Nothing does in compact JSON.
    space: str


def scalar(value: Any, like: Node | None, habits: Habits) -> str:
    """`like` is a value whose quotes to copy."""
    if habits.is_json:
        return json.dumps(value)
    text = flow_yaml(value)
    if not (like and isinstance(value, str) and like.style in ("'", '"')) or "\\" in text:
        return text
    return like.style + (value.replace("'", "''") if like.style == "'" else value) + like.style


def flow_key(key: str, habits: Habits) -> str:
    return f"{scalar(key, None, habits)}:{habits.space}"


def flow(value: Any, like: Node | None, habits: Habits) -> str:
    """On one line."""
    comma = "," + habits.space
    if isinstance(value, dict):
        pairs = (
            flow_key(key, habits) + flow(value[key], _model(like, key), habits)
            for key in _ordered(value, like)
        )
        return "{" + comma.join(pairs) + "}"
    if isinstance(value, list):
        return "[" + comma.join(flow(item, _model(like, 0), habits) for item in value) + "]"
    return scalar(value, like, habits)


def block_entry(step: str | int, value: Any, like: Node | None, habits: Habits) -> list[str]:
    """The lines of a key and its value, or of a list's item."""
    is_inline = not value or not isinstance(value, dict | list) or bool(like and like.is_flow)
    lines = [flow(value, like, habits)] if is_inline else _block(value, like, habits)
    if isinstance(step, int):
        return [habits.dash + lines[0], *(" " * len(habits.dash) + line for line in lines[1:])]
    if is_inline:
        return [f"{flow_yaml(step)}: {lines[0]}"]
    indent = habits.indent if isinstance(value, dict) else habits.list_indent
    return [f"{flow_yaml(step)}:", *(indent + line for line in lines)]


def _block(value: Any, like: Node | None, habits: Habits) -> list[str]:
    steps = _ordered(value, like) if isinstance(value, dict) else range(len(value))
    return [
        line
        for step in steps
        for line in block_entry(step, value[step], _model(like, step), habits)
    ]


def _model(like: Node | None, step: str | int) -> Node | None:
    """The same field of the neighbour, or else its first."""
    return (like.get(step) or like.get(0)) if like else None


def _ordered(value: dict[str, Any], like: Node | None) -> list[str]:
    keys = [entry.key.text for entry in like.entries if entry.key] if like else []
    if value.keys() <= set(keys):
        return sorted(value, key=keys.index)
    # kubectl sorts keys, which puts `effect` before `key`.
    is_sorted = len(keys) > 1 and keys == sorted(keys) and keys[0] != next(iter(value))
    return sorted(value) if is_sorted else list(value)

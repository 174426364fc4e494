"""Small pieces of English and escaping that every message needs."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def printable(text: str) -> str:
    """The text with control characters escaped, so that it stays text in a header or terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def without_commands(text: str) -> str:
    """GitHub Actions obeys a line of output that starts with `::` or has `##[` in it.

    The escapes are those of JSON, whose strings so keep their value.
    """
    text = text.replace("##[", r"##\u005b")
    return re.sub(r"(?m)^([^\S\n]*)::", r"\1:\\u003a", text) if "::" in text else text


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def counted_in_set(count: int, node_set: str) -> str:
    """As in `3 linux nodes`."""
    return counted(count, "node" if node_set == "all" else f"{node_set} node")


def named(noun: str, names: Sequence[str], limit: int = 3) -> str:
    """As in `pool a`, or `pools a, b`."""
    return f"{noun}{'s' if names[1:] else ''} {some_of(names, limit=limit)}"


def between(low: int, high: int) -> str:
    return str(low) if low == high else f"{low} to {high}"


def some_of(words: Sequence[str], total: int | None = None, limit: int = 3) -> str:
    """The first few words and a count of the rest, as in `a, b, c and 4 more`."""
    shown = words[:limit]
    hidden = (len(words) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {hidden} more" if hidden > 0 else "")


def with_clusters(by_cluster: Mapping[str, Iterable[T]], total: int) -> dict[T, str]:
    """Each item once, with a prefix such as `[prod, staging] ` unless all the clusters have it."""
    having: dict[T, dict[str, None]] = {}
    for name, items in by_cluster.items():
        for item in items:
            having.setdefault(item, {})[name] = None
    return {
        item: "" if len(names) == total else f"[{', '.join(names)}] "
        for item, names in having.items()
    }


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."

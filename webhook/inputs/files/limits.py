"""How much input is too much. docs/reference/input.md states the same numbers."""

from typing import Any

MIB = 1024 * 1024

# `kubectl get nodes` for 5,000 nodes is about 55 MB as YAML and 130 MB as JSON.
MAX_FILE_BYTES = 512 * MIB

MAX_DEPTH = 200

# We never read this field, and the API server lets it nest 10,000 deep. One such object must not
# make a whole dump unreadable. In a List it is the fifth level: List, items, object, metadata.
UNREAD_FIELD = "managedFields"
UNREAD_FIELD_LEVEL = 5
MAX_UNREAD_DEPTH = 10_000 + UNREAD_FIELD_LEVEL

TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep"
TOO_ALIASED = "aliases expand to more than 1 MiB plus five times the size of the file"


def alias_allowance(text: str) -> int:
    """How many characters a file's aliases may stand for, all together."""
    return MIB + 5 * len(text)


def depth_of(value: Any) -> int:
    """How many mappings and lists are nested at the deepest point, found without recursion."""
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            child
            for container in containers
            for child in (container.values() if isinstance(container, dict) else container)
        ]
    return depth

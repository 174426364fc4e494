"""A key that one mapping has twice, with different values. kubectl drops the first in silence."""

import json
from typing import Any, NamedTuple

from webhook.common.errors import InputError, Location
from webhook.common.text import shortened

_OBJECT_KEYS = ("apiVersion", "kind", "metadata", "items")


class DuplicateKey(NamedTuple):
    line: int
    first_line: int
    key: str
    # The value that is dropped, if it is text.
    dropped: str = ""

    @classmethod
    def of(cls, key: str, lines: tuple[int, int], first: Any, last: Any) -> "DuplicateKey | None":
        """None if the values are equal, since nothing is lost then."""
        if _equal(first, last):
            return None
        return cls(lines[1], lines[0], key, first if isinstance(first, str) else "")

    def error(self, source: str) -> InputError:
        cause = f"duplicate key {shortened(self.key, 80)}, first on line {self.first_line}; "
        if self.key in _OBJECT_KEYS:
            cause += "is a `---` missing between two objects?"
        else:
            cause += "the values differ, and the first would be lost"
        return InputError(cause, Location(source, self.line))


def _equal(first: Any, second: Any) -> bool:
    """Compared as JSON, since to Python true is 1."""
    try:
        return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)
    except RecursionError:
        return False

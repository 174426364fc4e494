"""A key that one mapping has twice. Like kubectl, the parsers keep the last value."""

import json
from typing import Any, NamedTuple

from webhook.common.errors import InputError, Location
from webhook.common.text import shortened

MISSING_SEPARATOR = "is a `---` missing between two objects?"


class DuplicateKey(NamedTuple):
    line: int
    first_line: int
    key: str
    # Whether the earlier value is lost.
    differs: bool
    # The earlier value, if it is text.
    earlier: str = ""

    @classmethod
    def of(cls, key: str, lines: tuple[int, int], earlier: Any, later: Any) -> "DuplicateKey":
        text = earlier if isinstance(earlier, str) else ""
        return cls(lines[1], lines[0], key, not _equal(earlier, later), text)

    def error(self, source: str, remark: str = "") -> InputError:
        if not remark and self.key in ("apiVersion", "kind", "items"):
            remark = MISSING_SEPARATOR
        cause = f"duplicate key {shortened(self.key, 80)}, first on line {self.first_line}"
        return InputError(f"{cause}; {remark}" if remark else cause, Location(source, self.line))


def _equal(first: Any, second: Any) -> bool:
    """Compared as JSON, since to Python true is 1."""
    try:
        return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)
    except RecursionError:
        return False

"""Values as one line of YAML that kubectl reads back unchanged, for people to paste."""

import json
import re
from functools import lru_cache

from webhook.common.text import printable

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*")
_LONGEST_KEY = 317
_NOT_TEXT = frozenset(["y", "n", "yes", "no", "on", "off", "true", "false", "null"])


def flow_yaml(value: object) -> str:
    if isinstance(value, str):
        return _remembered(value) if len(value) <= _LONGEST_KEY else _scalar(value)
    if isinstance(value, dict):
        pairs = [f"{flow_yaml(key)}: {flow_yaml(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow_yaml, value)) + "]"
    return json.dumps(value)


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() not in _NOT_TEXT:
        return text
    # Python's escapes are YAML's too; JSON's surrogate pairs are not.
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


_remembered = lru_cache(maxsize=1024)(_scalar)

"""One text for two readers: those who may list nodes, and everyone else.

Whoever writes a label value or a pool's name into a message marks it with `private`. The marks
survive formatting, and the record that takes the message splits it with `whole` and `public`.
"""

import re

HIDDEN = "<hidden>"

# Unicode reserves these three for a program's own use.
_START, _INSTEAD, _END = _MARKS = "\ufdd0\ufdd1\ufdd2"
_MARK = re.compile(f"[{_MARKS}]")
_PRIVATE = re.compile(f"{_START}([^{_MARKS}]*){_INSTEAD}([^{_MARKS}]*){_END}")


def private(text: str, instead: str = HIDDEN) -> str:
    return f"{_START}{_MARK.sub('', text)}{_INSTEAD}{_MARK.sub('', instead)}{_END}"


def has_private(text: str) -> bool:
    return _START in text


def whole(text: str) -> str:
    return _PRIVATE.sub(r"\1", text) if _START in text else text


def public(text: str) -> str:
    return _PRIVATE.sub(r"\2", text) if _START in text else text

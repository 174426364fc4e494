"""Patterns in which `*` is the only wildcard."""

import re
from collections.abc import Iterable


class Globs:
    """Matches a text that fits any one of the patterns."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(patterns)
        self.literals = frozenset(pattern for pattern in self.patterns if "*" not in pattern)
        wild = [_expression(pattern) for pattern in self.patterns if "*" in pattern]
        self._wild = re.compile("|".join(wild), re.DOTALL) if wild else None

    def __contains__(self, text: str) -> bool:
        return text in self.literals or bool(self._wild and self._wild.fullmatch(text))


def fits_any(pattern: str, texts: Iterable[str]) -> bool:
    glob = Globs([pattern])
    return any(text in glob for text in texts)


def _expression(pattern: str) -> str:
    first, *middle, last = map(re.escape, pattern.split("*"))
    # The earliest match of each middle part is always good enough, so never go back to it.
    return first + "".join(f"(?>.*?{part})" for part in middle) + f".*{last}"

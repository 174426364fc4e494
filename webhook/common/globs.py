"""Patterns in which `*` is the only wildcard."""

import fnmatch
import re
from collections.abc import Iterable


class Globs:
    """Matches a text that fits any one of the patterns."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(patterns)
        self.literals = frozenset(pattern for pattern in self.patterns if "*" not in pattern)
        wild = [re.sub(r"[?[]", r"[\g<0>]", pattern) for pattern in self.patterns if "*" in pattern]
        self._wild = re.compile("|".join(map(fnmatch.translate, wild))) if wild else None

    def __contains__(self, text: str) -> bool:
        return text in self.literals or bool(self._wild and self._wild.fullmatch(text))


def fits_any(pattern: str, texts: Iterable[str]) -> bool:
    glob = Globs([pattern])
    return any(text in glob for text in texts)

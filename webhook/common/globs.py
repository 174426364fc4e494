"""Patterns in which `*` is the only wildcard."""

import fnmatch
import re
from collections.abc import Iterable

from webhook.common.memo import lazy


class Globs:
    """Matches a text that fits any one of the patterns."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(patterns)
        self.literals = frozenset(pattern for pattern in self.patterns if "*" not in pattern)

    @lazy
    def _wild(self) -> re.Pattern[str] | None:
        """Compiled on first use, as a command consults few of those in our tables."""
        wild = [re.sub(r"[?[]", r"[\g<0>]", pattern) for pattern in self.patterns if "*" in pattern]
        return re.compile("|".join(map(fnmatch.translate, wild))) if wild else None

    def __contains__(self, text: str) -> bool:
        return text in self.literals or bool(self._wild and self._wild.fullmatch(text))


def fits_any(pattern: str, texts: Iterable[str]) -> bool:
    glob = Globs([pattern])
    return any(text in glob for text in texts)

"""Whether two label or taint words are one word, mistyped."""

import re
from collections.abc import Collection

_SEGMENT = re.compile(r"[a-z0-9]+")


def is_typo_of(written: str, meant: str) -> bool:
    """Sure enough to warn about unasked, and to correct in a fix."""
    written, meant = written.lower(), meant.lower()
    allowed = 0 if len(meant) < 5 else 1 if len(meant) < 12 else 2
    if written.replace("_", "-") == meant.replace("_", "-"):
        return True
    if abs(len(written) - len(meant)) > allowed or _skeleton(written) == _skeleton(meant):
        return False
    written_prefix, _, written_name = written.rpartition("/")
    meant_prefix, _, meant_name = meant.rpartition("/")
    if written_prefix and written_prefix == meant_prefix:
        # A long shared prefix must not make example.com/gpu a typo of example.com/tpu.
        return is_typo_of(written_name, meant_name)
    from rapidfuzz.distance import OSA

    return OSA.distance(written, meant, score_cutoff=allowed) <= allowed


def closest(written: str, known: Collection[str]) -> str | None:
    """The known word that is fewest edits away, if that is few. Good for a hint only."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA, JaroWinkler

    allowed = 0 if len(written) < 3 else 1 if len(written) < 8 else 2
    near = process.extract(
        written, list(known), scorer=OSA.distance, processor=str.lower, score_cutoff=allowed
    )
    ranked = ((edits, JaroWinkler.distance(written, word), word) for word, edits, _ in near)
    return min(ranked)[2] if near else None


def _skeleton(word: str) -> list[str]:
    """Without what numbers a series: zone-a and zone-b, or m5.large and m6.large, are siblings."""
    return [part for part in _SEGMENT.findall(word) if len(part) > 1 and part.isalpha()]

"""Which word was meant. rapidfuzz is imported late, because that takes some 20 ms."""

import re
from collections.abc import Collection, Iterable

_SEGMENT = re.compile(r"[a-z0-9]+")


def is_typo_of(written: str, meant: str) -> bool:
    """Whether a label or taint word is so surely mistyped that we may warn, and correct it."""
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


def most_similar(written: str, known: Iterable[str], at_least: float) -> str | None:
    """The known word that has most letters in common, if their share is `at_least`."""
    from rapidfuzz.distance.Indel import normalized_similarity

    written = written[:300].lower()
    scores = ((normalized_similarity(written, word.lower()), word.lower(), word) for word in known)
    score, _, best = max(scores, default=(0, "", None))
    return best if score >= at_least else None


def _skeleton(word: str) -> list[str]:
    """Drops digits and single letters: zone-b is no typo of zone-a, nor m6.large of m5.large."""
    return [part for part in _SEGMENT.findall(word) if len(part) > 1 and part.isalpha()]

"""What a duplicate key means in a Kubernetes object. kubectl takes the last value in silence."""

from webhook.inputs.files.document import Document
from webhook.inputs.files.duplicates import MISSING_SEPARATOR
from webhook.kube import kinds
from webhook.kube.kinds import Kind
from webhook.placement.notes import Note

_DIFFERENT = "the values differ, and kubectl would drop the first"
_NEEDED = frozenset(kind.name for kind in kinds.ALL if not kind.optional)


def duplicate_key_warnings(document: Document, kind: Kind | None) -> list[Note]:
    """Raises InputError where a value that we need is lost. `kind` is None if we skip it."""
    duplicates, source = document.duplicate_keys(), document.source
    for each in duplicates:
        # Without a `---` between them, one object swallows the one before it.
        if each.key == "kind" and each.differs and each.earlier in _NEEDED:
            raise each.error(source)
    if kind is None:
        return []
    if not kind.optional and (lost := [each for each in duplicates if each.differs]):
        is_merged = any(each.key == "kind" for each in duplicates)
        raise lost[0].error(source, MISSING_SEPARATOR if is_merged else _DIFFERENT)
    outcomes = {True: "the last value counts", False: "the values are equal"}
    return [
        Note.warning("duplicate-key", duplicate.error(source, outcomes[duplicate.differs]))
        for duplicate in duplicates
    ]

"""What a duplicate key means in a Kubernetes object. kubectl takes the last value in silence."""

from webhook.common.errors import InputError
from webhook.inputs.files.document import Document
from webhook.inputs.files.duplicates import MISSING_SEPARATOR
from webhook.kube import kinds
from webhook.kube.kinds import Kind

_DIFFERENT = "the values differ, and kubectl would drop the first"
_NEEDED = frozenset(kind.name for kind in kinds.ALL if not kind.optional)


def duplicate_key_warnings(document: Document, kind: Kind | None) -> list[InputError]:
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
    return [
        each.error(source, "the last value counts" if each.differs else "the values are equal")
        for each in duplicates
    ]

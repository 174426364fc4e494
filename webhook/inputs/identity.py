"""Which of the kinds that we read a document is, if any."""

from unicodedata import normalize

from webhook.common.errors import did_you_mean
from webhook.common.text import shortened
from webhook.inputs.files.document import Document
from webhook.kube.kinds import ALL, Kind

_KINDS = {kind.name: kind for kind in ALL}
_NEEDED = [kind for kind in ALL if not kind.optional]
_LOWER_CASE = {kind.name.lower() + ending for kind in _NEEDED for ending in ("", "s", "es")}
# Most charts have these. Knowing them spares `check` the import of the spelling library.
_COMMON = ("ConfigMap", "Deployment", "Secret", "Service", "ServiceAccount", "StatefulSet")


def kind_of(document: Document) -> Kind | None:
    """None for anything else, such as Longhorn's Node or OpenKruise's DaemonSet."""
    if not isinstance(document.value, dict):
        return None
    name, version = document.value.get("kind"), document.value.get("apiVersion")
    if not isinstance(name, str):
        return None
    kind = _KINDS.get(name)
    if kind is not None and version == kind.api_version:
        return kind
    group = str(version).rpartition("/")[0]
    # A custom resource's group always has a dot in it.
    if "." in group and (kind is None or not kind.api_version.startswith(f"{group}/")):
        return None
    if kind is None and (hint := _misspelling(name, version)):
        raise document.error(f"there is no kind {shortened(name, 80)}{hint}", "kind")
    return kind


def refuse_lost_values(document: Document, *, is_read: bool) -> None:
    """A duplicate key is an error wherever it hides something that we would have read."""
    if is_read:
        document.refuse_duplicate_keys()
    for duplicate in document.duplicate_keys():
        # Without a `---` between them, one object swallows the one before it.
        if duplicate.key == "kind" and duplicate.dropped in _KINDS:
            raise duplicate.error(document.source)


def _misspelling(name: str, version: object) -> str:
    """A misspelt kind must not be passed over as some other kind."""
    if name.lower() in _LOWER_CASE:
        return did_you_mean(name, _KINDS)
    siblings = [kind.name for kind in _NEEDED if kind.api_version == version]
    if name.endswith("List") or name in _COMMON or not siblings:
        return ""
    return did_you_mean(normalize("NFKC", name).strip(), siblings)

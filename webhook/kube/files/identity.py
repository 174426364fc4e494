"""Which of the kinds that we read a document is, if any."""

from webhook.kube.errors import did_you_mean
from webhook.kube.files.document import Document
from webhook.kube.kinds import POD, WATCHED, Kind

_KINDS = {kind.name: kind for kind in (*WATCHED, POD)}
_LOWER_CASE = {name.lower() + ending for name in _KINDS for ending in ("", "s", "es")}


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
    if kind is None and name.lower() in _LOWER_CASE:
        cause = f"there is no kind {name}{did_you_mean(name, _KINDS)}"
        raise document.error(cause, "kind")
    return kind

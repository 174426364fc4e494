"""One DaemonSet as it is written, and as the API server would take it."""

from dataclasses import dataclass, field
from typing import Any

from webhook.common.memo import lazy
from webhook.inputs.files.documents import Document
from webhook.inputs.files.validation import described, wrong_type
from webhook.inputs.manifests.server_rules import accepted_daemon_set
from webhook.inputs.manifests.shape import check_shape
from webhook.inputs.manifests.source_fields import Fits
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.defaults import stored_spec, without_nulls
from webhook.kube.raw import Json
from webhook.kube.revision import Revision
from webhook.kube.template_size import too_large

_REMOVED_VERSIONS = ("extensions/v1beta1", "apps/v1beta1", "apps/v1beta2")


@dataclass(frozen=True)
class Manifest:
    daemon_set: DaemonSet
    # As it was written, with no defaults.
    document: Document
    revision: Revision
    # As the API server would store it.
    spec: Json
    # Neither it nor the user named one, so it stands in `default`.
    lacks_namespace: bool = False
    # The fields of `--source` that its placement may have been rendered from.
    source_fields: Fits = field(default_factory=dict)

    @lazy
    def is_too_large(self) -> bool:
        return too_large({"metadata": {"labels": self.daemon_set.labels}, "spec": self.spec})


def manifest_from(document: Document, namespace: str | None = None) -> Manifest:
    """Raises InputError for what the API server would refuse in the parts that we read."""
    _check_type(document)
    check_shape(document)
    metadata = without_nulls(document.value.get("metadata") or {})
    metadata.pop("deletionTimestamp", None)  # The API server drops it from a new object.
    namespace = metadata.get("namespace") or namespace
    metadata["namespace"] = namespace or "default"
    if not metadata.get("name"):
        # The server ends a generated name with five random characters.
        metadata["name"] = (
            metadata["generateName"] + "xxxxx" if metadata.get("generateName") else None
        )
    stored = {"metadata": metadata, "spec": stored_spec(document.value.get("spec"))}
    # `kubectl get` prints a status, and generators print an empty one that means nothing.
    if metadata.get("uid") or any(_status(document).values()):
        stored["status"] = _status(document)
    daemon_set = accepted_daemon_set(document.with_value(stored))
    revision = Revision.of(stored["spec"])
    return Manifest(daemon_set, document, revision, stored["spec"], lacks_namespace=not namespace)


def _check_type(document: Document) -> None:
    if not isinstance(document.value, dict):
        raise wrong_type("a DaemonSet", document)
    version = document.value.get("apiVersion")
    if version in _REMOVED_VERSIONS:
        raise document.error(
            f"{version} DaemonSets were removed in Kubernetes 1.16; "
            "use apps/v1, which also requires spec.selector",
            "apiVersion",
        )
    for name, expected in (("kind", "DaemonSet"), ("apiVersion", kinds.DAEMON_SET.api_version)):
        if name not in document.value:
            raise document.error(f"missing; write `{name}: {expected}`", name)
        if document.value[name] != expected:
            found = described(document.value[name])
            raise document.error(f"expected {expected}, found {found}", name)


def _status(document: Document) -> dict[str, Any]:
    status = without_nulls(document.value.get("status"))
    return status if isinstance(status, dict) else {}

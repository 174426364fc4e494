"""The earlier pod templates of DaemonSets, as digests: the templates themselves hold env values."""

from collections.abc import Mapping
from typing import Any

from pydantic import AwareDatetime, model_validator

from webhook.common.grouping import group_by
from webhook.kube.defaults import stored_spec
from webhook.kube.labels import as_int64
from webhook.kube.model import NamespacedObject, at
from webhook.kube.raw import Json, field_at, mappings_in
from webhook.kube.revision import GENERATION_ANNOTATION, Revision, digests_of

HASH_LABEL = "controller-revision-hash"
# A StatefulSet's revisions have this. One that is orphaned may be adopted by a DaemonSet.
_STATEFUL_SET_LABEL = "controller.kubernetes.io/hash"
DAEMON_SET_REVISIONS = f"{HASH_LABEL},!{_STATEFUL_SET_LABEL}"


class ControllerRevision(NamespacedObject):
    created: str = at("metadata", "creationTimestamp", default="")
    revision: int
    # Empty unless the DaemonSet controller made this revision.
    owner_uid: str = at("daemonguard", "ownerUid", default="")
    # As `Revision.template`.
    template: str = at("daemonguard", "template", default="")
    # When it last became the newest. Without managedFields this is its creation, which is too
    # early if a rollback has reused it since.
    became_current: AwareDatetime | None = at("daemonguard", "becameCurrent", default=None)
    # The DaemonSet's own annotations, and the generation of its template, when this was made.
    annotation_digests: dict[str, str] = at("daemonguard", "annotationDigests", default={})
    generation: int = at("daemonguard", "generation", default=0)

    @model_validator(mode="before")
    @classmethod
    def _digested(cls, raw: Any) -> Any:
        """A snapshot has the `daemonguard` fields. For an object of a cluster we work them out."""
        metadata = field_at(raw, "metadata")
        if not isinstance(metadata, dict) or "daemonguard" in raw or not (uid := _owner(metadata)):
            return raw
        template = field_at(raw, "data", "spec", "template")
        if not isinstance(template, dict):
            raise ValueError("data has no pod template")
        template = {key: value for key, value in template.items() if key != "$patch"}
        digest = Revision.of(stored_spec({"template": template})).template
        generation = field_at(metadata, "annotations", GENERATION_ANNOTATION)
        ours = {
            "ownerUid": uid,
            "template": digest,
            "becameCurrent": _last_numbered(metadata),
            "annotationDigests": digests_of(metadata.get("annotations")),
            "generation": as_int64(str(generation)) or 0,
        }
        return raw | {"daemonguard": ours}


def by_owner(objects: Mapping[Any, ControllerRevision]) -> dict[str, list[ControllerRevision]]:
    """By the DaemonSet's uid, oldest first."""
    owned = (revision for revision in objects.values() if revision.owner_uid)
    ordered = sorted(owned, key=lambda revision: (revision.revision, revision.name))
    return group_by(ordered, lambda revision: revision.owner_uid)


def _owner(metadata: Json) -> Any:
    """The uid of the DaemonSet, if the revision is labelled and named as its controller does it."""
    suffix = field_at(metadata, "labels", HASH_LABEL)
    if suffix and _STATEFUL_SET_LABEL not in metadata["labels"]:
        for owner in mappings_in(metadata.get("ownerReferences")):
            is_controller = owner.get("controller") and owner.get("kind") == "DaemonSet"
            if is_controller and metadata.get("name") == f"{owner.get('name')}-{suffix}":
                return owner.get("uid")
    return None


def _last_numbered(metadata: Json) -> Any:
    """A rollback only raises an old revision's number. The time of that is in managedFields."""
    for entry in mappings_in(metadata.get("managedFields")):
        if field_at(entry, "fieldsV1", "f:revision") is not None and entry.get("time"):
            return entry["time"]
    return metadata.get("creationTimestamp")

"""A DaemonSet, flattened to the fields that we read."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from webhook.kube.labels import as_int64
from webhook.kube.model import KubeModel, NamespacedObject, at
from webhook.kube.pod import PodSpec
from webhook.kube.raw import mappings_in
from webhook.kube.revision import digests_of
from webhook.kube.security import PROFILE_ANNOTATIONS
from webhook.kube.well_known import INJECTOR_KEYS

CONFIRM_DROP_ANNOTATION = "daemonguard/confirm-drop"
LEAVES_ANNOTATION = "daemonguard/leaves"
# `daemonguard doctor` sets this on a dry run, and looks for its value in a warning.
PROBE_ANNOTATION = "daemonguard/probe"

# For `Cluster.why_missing`: older snapshots lack these.
LABELS_FIELD = "metadata.labels"
SELECTOR_FIELD = "spec.selector"
ROLLOUT_FIELDS = (SELECTOR_FIELD, "spec.updateStrategy.rollingUpdate.maxUnavailable")
LEAVES_FIELD = f"metadata.annotations.{LEAVES_ANNOTATION}"


def judged_annotations(annotations: dict[str, str]) -> dict[str, str]:
    """Those that ask for a sidecar or a profile. Others may hold secrets, so none is kept."""
    return {
        key: value
        for key, value in annotations.items()
        if key in INJECTOR_KEYS or key.startswith(PROFILE_ANNOTATIONS)
    }


def _controller(owners: object) -> tuple[str, str] | None:
    for owner in mappings_in(owners):
        if owner.get("controller") is True:
            return str(owner.get("kind", "")), str(owner.get("name", ""))
    return None


class DaemonSetStatus(KubeModel):
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    number_misscheduled: int = 0
    number_ready: int = 0
    updated_number_scheduled: int = 0


class DaemonSet(NamespacedObject):
    uid: str = at("metadata", "uid", default="")
    # In UTC, so two can be compared as text.
    created: str = at("metadata", "creationTimestamp", default="")
    deletion_timestamp: str = at("metadata", "deletionTimestamp", default="")
    annotated: Annotated[bool, BeforeValidator(lambda raw: raw is not None)] = at(
        "metadata", "annotations", default=False
    )
    # No snapshot has these.
    annotation_digests: Annotated[
        dict[str, str], BeforeValidator(digests_of), Field(exclude=True)
    ] = at("metadata", "annotations", default={})
    confirm_drop: str = at("metadata", "annotations", CONFIRM_DROP_ANNOTATION, default="")
    leaves: str = at("metadata", "annotations", LEAVES_ANNOTATION, default="")
    labels: dict[str, str] = at("metadata", "labels", default={})
    # The kind and name of the object that manages it, such as an operator's custom resource.
    controller: Annotated[tuple[str, str] | None, BeforeValidator(_controller)] = at(
        "metadata", "ownerReferences", default=None
    )
    strategy: str = at("spec", "updateStrategy", "type", default="RollingUpdate")
    max_surge: int | str = at("spec", "updateStrategy", "rollingUpdate", "maxSurge", default=0)
    max_unavailable: int | str = at(
        "spec", "updateStrategy", "rollingUpdate", "maxUnavailable", default=1
    )
    # As written, since the API server refuses even an equivalent spelling. Empty if unknown.
    selector: dict[str, Any] = at("spec", "selector", default={})
    pod_labels: dict[str, str] = at("spec", "template", "metadata", "labels", default={})
    pod_annotations: Annotated[dict[str, str], AfterValidator(judged_annotations)] = at(
        "spec", "template", "metadata", "annotations", default={}
    )
    pod: PodSpec = at("spec", "template", "spec")
    status: DaemonSetStatus | None = None
    # From a snapshot that lacks ADMISSION_FIELDS. A manifest that is judged beside it has them.
    abridged: bool = at("daemonguard", "abridged", default=False)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

    @property
    def has_annotations(self) -> bool:
        """The API server gives each DaemonSet one, which the snapshots of 0.1.0 do not show."""
        return self.annotated or bool(self.uid)

    @property
    def rolls(self) -> bool:
        """Whether a change of template replaces the pods by itself."""
        return self.strategy != "OnDelete"

    @property
    def surges(self) -> bool:
        """Whether a rollout starts a node's new pod before it stops the old one."""
        return self.rolls and bool(str(self.max_surge).strip("0%"))

    def rollout_budget(self, desired: int) -> int:
        """On how many of so many nodes a rollout works at once. A percentage is rounded up."""
        written = self.max_surge if self.surges else self.max_unavailable
        if isinstance(written, str):
            percent = as_int64(written.removesuffix("%")) or 0
            written = -(-desired * percent // 100)
        return max(written, 1)

"""A DaemonSet, flattened to the fields that we read."""

from typing import Annotated

from pydantic import AfterValidator, AliasPath, Field

from webhook.kube.model import KubeModel
from webhook.kube.pod import PodSpec
from webhook.kube.well_known import INJECTOR_KEYS

CONFIRM_DROP_ANNOTATION = "daemonguard/confirm-drop"
# `daemonguard doctor` sets this on a dry run, and looks for its value in a warning.
PROBE_ANNOTATION = "daemonguard/probe"


def _asking_for_sidecars(annotations: dict[str, str]) -> dict[str, str]:
    """The others may hold secrets, and must not reach a snapshot."""
    return {key: value for key, value in annotations.items() if key in INJECTOR_KEYS}


class DaemonSetStatus(KubeModel):
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    number_misscheduled: int = 0
    number_ready: int = 0


class DaemonSet(KubeModel):
    name: str = Field(validation_alias=AliasPath("metadata", "name"))
    namespace: str = Field("default", validation_alias=AliasPath("metadata", "namespace"))
    uid: str = Field("", validation_alias=AliasPath("metadata", "uid"))
    deletion_timestamp: str = Field("", validation_alias=AliasPath("metadata", "deletionTimestamp"))
    confirm_drop: str = Field(
        "", validation_alias=AliasPath("metadata", "annotations", CONFIRM_DROP_ANNOTATION)
    )
    strategy: str = Field(
        "RollingUpdate", validation_alias=AliasPath("spec", "updateStrategy", "type")
    )
    max_surge: int | str = Field(
        0, validation_alias=AliasPath("spec", "updateStrategy", "rollingUpdate", "maxSurge")
    )
    pod_labels: dict[str, str] = Field(
        default_factory=dict, validation_alias=AliasPath("spec", "template", "metadata", "labels")
    )
    pod_annotations: Annotated[dict[str, str], AfterValidator(_asking_for_sidecars)] = Field(
        default_factory=dict,
        validation_alias=AliasPath("spec", "template", "metadata", "annotations"),
    )
    pod: PodSpec = Field(validation_alias=AliasPath("spec", "template", "spec"))
    status: DaemonSetStatus | None = None

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

    @property
    def rolls(self) -> bool:
        """Whether a change of template replaces the pods by itself."""
        return self.strategy != "OnDelete"

    @property
    def surges(self) -> bool:
        """Whether a rollout starts a node's new pod before it stops the old one."""
        return self.rolls and bool(str(self.max_surge).strip("0%"))

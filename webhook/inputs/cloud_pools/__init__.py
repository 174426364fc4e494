"""The pools that are defined outside Kubernetes: in a cloud's JSON, by Terraform, or by eksctl."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.common.errors import Location
from webhook.inputs.files.documents import Document
from webhook.placement.notes import Note

DECLARE_IT = "declare it under `pools` in the policy"

# By API group and kind.
_UNREAD_KINDS = (
    ("cluster.x-k8s.io", "MachineDeployment"),
    ("cluster.x-k8s.io", "MachinePool"),
    ("cluster.x-k8s.io", "MachineSet"),
    ("container.cnrm.cloud.google.com", "ContainerNodePool"),
    ("eks.services.k8s.aws", "Nodegroup"),
    ("hypershift.openshift.io", "NodePool"),
    ("karpenter.sh", "Provisioner"),
    ("kops.k8s.io", "InstanceGroup"),
    ("machine.openshift.io", "MachineSet"),
)


class CloudPools(NamedTuple):
    """Each pool is a document in the shape of a Karpenter NodePool."""

    pools: Sequence[Document] = ()
    # Of a plan: the pools before it. One that is not among `pools` is being deleted.
    replaced: Sequence[Document] = ()
    notes: Sequence[Note] = ()


def cloud_pools_in(document: Document, *, may_be_values: bool = False) -> CloudPools | None:
    """None if the document is of no format that defines pools.

    A chart's values can look like a cloud's JSON, so with `may_be_values` a fault is only a note.
    """
    value = document.value
    if not isinstance(value, dict):
        return None
    kind, group = value.get("kind"), str(value.get("apiVersion")).partition("/")[0]
    if (group, kind) in _UNREAD_KINDS:
        name = document.child("metadata", "name").value
        message = f"not judged: {kind} {name} is a kind of pool that is not read; {DECLARE_IT}"
        return CloudPools(notes=[unread_pool(message, document.locate())])
    # A Kubernetes object is told by its apiVersion, since `az aks show` prints a kind too.
    if "apiVersion" in value and group != "eksctl.io":
        return None
    # Most commands meet only Kubernetes objects, and need not wait for these models.
    from webhook.inputs.cloud_pools import readers

    if group == "eksctl.io":
        return readers.of_eksctl(document)
    return readers.of_json(document, may_be_values=may_be_values)


def unread_pool(message: str, location: Location) -> Note:
    return Note("unread-pool", message, is_warning=True, location=location)

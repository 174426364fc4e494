"""The objects beside a DaemonSet's manifest that change where its pods can run."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from webhook.common.errors import InputError
from webhook.inputs.files.documents import Document
from webhook.inputs.objects import kind_of, model_from
from webhook.kube import kinds
from webhook.kube.kinds import Key, Kind
from webhook.kube.objects import NAMESPACE_NAME_LABEL
from webhook.placement.cluster import Cluster


class Companion(NamedTuple):
    kind: Kind
    model: Any
    document: Document

    @property
    def key(self) -> Key:
        return getattr(self.model, "namespace", ""), self.model.name

    @property
    def identity(self) -> tuple[Kind, Key]:
        return self.kind, self.key


def companions_in(documents: Iterable[Document], errors: list[InputError]) -> list[Companion]:
    companions = []
    for document in documents:
        try:
            if kind := kind_of(document):
                companions.append(Companion(kind, model_from(kind, document), document))
        except InputError as error:
            errors.append(error)
    return companions


def with_companions(
    cluster: Cluster, applied: Sequence[Companion], replacing: Sequence[Companion] = ()
) -> Cluster:
    """As kubectl would leave it. Those of `replacing` that are not applied again are deleted.

    A kind that the cluster has not listed stays unlisted, as these are only some of its objects.
    """
    earlier = {companion.identity: companion.model for companion in replacing}
    deleted = earlier.keys() - {companion.identity for companion in applied}
    for kind in {companion.kind for companion in (*applied, *replacing)}:
        standing = cluster.objects(kind)
        objects = {key: model for key, model in standing.items() if (kind, key) not in deleted}
        for companion in applied:
            if companion.kind is kind:
                objects[companion.key] = _merged(
                    companion, objects.get(companion.key), earlier.get(companion.identity)
                )
        cluster = cluster.with_objects(kind, kind.index(objects))
    return cluster


def _merged(companion: Companion, standing: Any, last_applied: Any) -> Any:
    model = companion.model
    if companion.kind is kinds.RESOURCE_QUOTA:
        # An apply leaves the status alone.
        return model.model_copy(update={"used": standing.used if standing else {}})
    if companion.kind is kinds.NAMESPACE:
        # It also keeps the labels and annotations that no version of the manifest mentions.
        base, ours = standing or model, last_applied.labels if last_applied else {}
        labels = {key: value for key, value in base.labels.items() if key not in ours}
        labels |= model.labels | {NAMESPACE_NAME_LABEL: model.name}
        return base.model_copy(update=model.model_dump(exclude_unset=True) | {"labels": labels})
    return model

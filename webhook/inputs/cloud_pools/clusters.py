"""Which cluster a pool belongs to, where its file says so. Two clusters' pools are never merged."""

import re
from collections.abc import Iterable, Mapping, Sequence

from webhook.common.errors import InputError, Location
from webhook.common.text import some_of
from webhook.inputs.files.document import Document
from webhook.kube.raw import field_at
from webhook.placement.notes import Note


class PoolOwners:
    """Pairs the clusters that some documents name with those that are being judged."""

    def __init__(self, documents: Iterable[Document], judged: Sequence[str | None]) -> None:
        self._files = {
            owner: document.source for document in documents if (owner := _owner(document))
        }
        self._owner_of: Mapping[str | None, str | None] = {
            name: self._owner_called(name or "") for name in judged
        }
        # Users rename contexts, so a single owner and a single cluster match whatever their names.
        if len(self._files) == len(judged) == 1:
            self._owner_of = {judged[0]: next(iter(self._files))}

    def of_cluster(self, name: str | None, documents: Iterable[Document]) -> list[Document]:
        """The cluster's own documents, and those that name no cluster."""
        return [found for found in documents if _owner(found) in ("", self._owner_of[name])]

    def error(self) -> InputError | None:
        """An error if documents name clusters, and none of those is being judged."""
        if not self._files or any(self._owner_of.values()):
            return None
        owners = sorted(self._files)
        return InputError(
            f"the pools are of {_clusters(owners)}, and no cluster here has such a name; "
            "give it with --cluster-name NAME or --cluster NAME=FILE",
            Location(self._files[owners[0]]),
        )

    def notes(self) -> list[Note]:
        others = sorted(self._files.keys() - set(self._owner_of.values()))
        if not others or self.error():
            return []
        return [Note("other-clusters-pools", f"not judged: the pools of {_clusters(others)}")]

    def _owner_called(self, name: str) -> str | None:
        """A cloud's context is called `arn:...:cluster/NAME`, `gke_..._NAME` or `USER@NAME.*`."""
        for candidate in (name, re.split(r"[/_]", name)[-1], name.rpartition("@")[2].split(".")[0]):
            if candidate in self._files:
                return candidate
        return None


def _owner(document: Document) -> str:
    return str(field_at(document.value, "daemonguard", "cluster") or "")


def _clusters(names: Sequence[str]) -> str:
    return f"the cluster{'s' * (len(names) > 1)} {some_of(names, limit=8)}"

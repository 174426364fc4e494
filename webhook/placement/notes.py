"""Whatever we tell the user that is no finding. A note changes no verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

from webhook.common.errors import InputError, Location
from webhook.common.text import with_clusters
from webhook.placement.bitsets import NodeSet
from webhook.placement.cluster import Missing
from webhook.placement.details import Detail


@dataclass(frozen=True)
class Note:
    # It appears in JSON and in metrics, so it never changes.
    code: str
    # An observation of a DaemonSet follows that DaemonSet's name, and names no node.
    message: str
    _: KW_ONLY
    # It is likely a mistake in what we were given.
    is_warning: bool = False
    location: Location | None = None
    nodes: NodeSet = 0
    details: Sequence[Detail] = field(default=(), hash=False)
    # What the cluster could not say, if that is why something was not evaluated.
    missing: Missing | None = None

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message

    @classmethod
    def warning(cls, code: str, error: InputError) -> "Note":
        """For a fault in the input that the run can do without."""
        return cls(code, error.cause, is_warning=True, location=error.location)


def across_clusters(notes: Mapping[str, Iterable[Note]], total: int) -> list[Note]:
    """Each note once. One that is not of all the clusters starts with its clusters' names."""
    prefixes = with_clusters(notes, total)
    return [replace(note, message=prefix + note.message) for note, prefix in prefixes.items()]

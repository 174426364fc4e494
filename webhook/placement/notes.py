"""Whatever we tell the user that is no finding, and the lines under a headline."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from webhook.common.errors import InputError, Location
from webhook.common.private_text import has_private, public, whole
from webhook.common.text import with_clusters
from webhook.placement.bitsets import NodeSet
from webhook.placement.cluster import Missing

# A `cause` is why nodes or pools fare as they do, a `correction` points at a likely slip of the
# author's, and `advice` says what to do.
DetailKind = Literal["fact", "cause", "correction", "advice"]


@dataclass(frozen=True)
class Detail:
    """One line, as in `3 missed: untolerated taint`: a count, an outcome and a text."""

    # The same wherever the same thing is true, so that printers can say it once.
    text: str
    # A few of these are named after the text.
    nodes: NodeSet = 0
    _: KW_ONLY
    kind: DetailKind = "fact"
    count: int | None = None
    outcome: str = ""
    # The names of those that a cause holds in.
    pools: tuple[str, ...] = ()
    # If a part was marked `private`: the line for a reader who may not list nodes.
    public_line: str | None = None

    def __post_init__(self) -> None:
        if has_private(self.text) or has_private(self.outcome):
            object.__setattr__(self, "public_line", public(str(self)))
            object.__setattr__(self, "text", whole(self.text))
            object.__setattr__(self, "outcome", whole(self.outcome))

    def __str__(self) -> str:
        line = f"{self.outcome}: {self.text}" if self.outcome else self.text
        return line if self.count is None else f"{self.count} {line}"

    @classmethod
    def counting(cls, nodes: NodeSet, text: str) -> "Detail":
        """As in `3 covered`."""
        return cls(text, nodes, count=nodes.bit_count())


@dataclass(frozen=True)
class Note:
    """It changes no verdict."""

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
    # The name or pattern of a rule that matches no DaemonSet, if that is all it says.
    unmatched: str = ""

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

"""The lines under a finding's or a note's headline."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from webhook.placement.bitsets import NodeSet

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
    # For a line that quotes labels or pools: what a reader who may not list nodes gets in its
    # place, or "" for nothing. Without it, report/redaction.py judges the line by its words.
    public_text: str | None = None

    def __str__(self) -> str:
        line = f"{self.outcome}: {self.text}" if self.outcome else self.text
        return line if self.count is None else f"{self.count} {line}"

    @classmethod
    def counting(cls, nodes: NodeSet, text: str) -> "Detail":
        """As in `3 covered`."""
        return cls(text, nodes, count=nodes.bit_count())

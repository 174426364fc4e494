"""The lines under a finding's or a note's headline."""

from typing import NamedTuple

from webhook.placement.bitsets import NodeSet


class Detail(NamedTuple):
    """One line under a headline."""

    text: str
    # A few of these are named after the text.
    nodes: NodeSet = 0
    # The text itself may hold a node's name, and is left out where names are hidden.
    reveals_names: bool = False

    @property
    def is_correction(self) -> bool:
        """Whether it points at a likely typo."""
        return "did you mean" in self.text

"""How a DaemonSet stands to a pool's possible nodes."""

from typing import Literal, NamedTuple

Covered = Literal["always", "sometimes", "never", "unknown"]


class PoolCause(NamedTuple):
    code: str
    message: str


class PoolCoverage(NamedTuple):
    covered: Covered
    # For `always`, these are the startup taints that it waits for.
    causes: tuple[PoolCause, ...]
    # What would make it `always`, in words that follow "needs".
    needs: str = ""
    # Its selectors match none of the pool, so it is likely meant for other nodes.
    keeps_away: bool = False

    @property
    def is_gap(self) -> bool:
        return self.covered != "always" and not self.keeps_away

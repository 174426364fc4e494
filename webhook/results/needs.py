"""What a caller is going to show, so that nothing else is worked out."""

from typing import Literal, NamedTuple

AppliedAction = Literal["deny", "warn", "audit", "none"]

SEVEREST_FIRST: tuple[AppliedAction, ...] = ("deny", "warn", "audit", "none")


class Needs(NamedTuple):
    # The findings with these actions get their details.
    details: tuple[AppliedAction, ...] = SEVEREST_FIRST
    # One fix, for all the findings with the first of these actions that occurs.
    fix: tuple[AppliedAction, ...] = ()
    fix_for_each_finding: bool = False
    causes_of_each_finding: bool = False
    not_evaluated: bool = True
    # The nodes and pools that get a pod before and after the change, and where it is blocked.
    before_and_after: bool = False
    # Only audits have these. `locations` are those of the DaemonSets in a snapshot.
    locations: bool = False
    observations: bool = True
    pools: bool = True
    overhead: bool = True

    @property
    def without_fixes(self) -> "Needs":
        return self._replace(fix=(), fix_for_each_finding=False)

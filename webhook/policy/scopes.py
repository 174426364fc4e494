"""Finds the entries of a policy whose `for` holds a DaemonSet, without asking each of them."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from webhook.common.globs import Globs
from webhook.kube.daemonset import DaemonSet

T = TypeVar("T")


class ScopeIndex(Generic[T]):
    def __init__(self, entries: Iterable[tuple[Globs, T]]) -> None:
        self._entries = list(entries)
        # By a whole name, else by the part that has no wildcard, else under "*".
        self._positions: dict[str, list[int]] = {}
        for position, (scope, _) in enumerate(self._entries):
            for pattern in scope.patterns:
                parts = ("*" if "*" in part else part for part in pattern.split("/"))
                self._positions.setdefault("/".join(parts).replace("*/*", "*"), []).append(position)

    def holding(self, daemon_set: DaemonSet) -> list[T]:
        """In the policy's order."""
        if not self._entries:
            return []
        name = str(daemon_set)
        keys = name, f"{daemon_set.namespace}/*", f"*/{daemon_set.name}", "*"
        positions = sorted({position for key in keys for position in self._positions.get(key, ())})
        return [
            entry for scope, entry in map(self._entries.__getitem__, positions) if name in scope
        ]


def reaches_namespace(patterns: Iterable[str], namespace: str | None) -> bool:
    """Whether a `for` can hold a DaemonSet of this namespace. With none given, it can."""
    return not namespace or namespace in Globs(pattern.partition("/")[0] for pattern in patterns)

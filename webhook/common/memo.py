"""Things worked out at most once from data that never changes."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Generic, Protocol, TypeVar, TypeVarTuple

T = TypeVar("T")


class Memo:
    """Indexes derived from one immutable object. None expire, so take no key from a review."""

    __slots__ = ("_values",)

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        # Two threads may both compute; they get equal results, so no lock is needed.
        try:
            value: T = self._values[key]
        except KeyError:
            value = self._values[key] = compute()
        return value


class _HasMemo(Protocol):
    @property
    def memo(self) -> Memo: ...


Owner = TypeVar("Owner", bound=_HasMemo)
Keys = TypeVarTuple("Keys")


def memoized(compute: Callable[[Owner, *Keys], T]) -> Callable[[Owner, *Keys], T]:
    """Keeps each result in the `memo` of the first argument, and so no longer than that lives."""

    @wraps(compute)
    def kept(owner: Owner, /, *keys: *Keys) -> T:
        return owner.memo.get((compute, keys), lambda: compute(owner, *keys))

    return kept


class lazy(Generic[T]):  # noqa: N801 (a decorator)
    """`functools.cached_property`, without the lock that Python 3.11 shares between instances."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        value = instance.__dict__[self._name] = self._compute(instance)
        return value

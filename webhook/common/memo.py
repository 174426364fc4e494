"""Things worked out at most once from data that never changes."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Generic, Protocol, TypeVar, TypeVarTuple

T = TypeVar("T")


class Memo:
    """Indexes derived from one immutable object. None expire, so take no key from a review."""

    __slots__ = ("values",)

    def __init__(self) -> None:
        self.values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        # Two threads may both compute; they get equal results, so no lock is needed.
        try:
            value: T = self.values[key]
        except KeyError:
            value = self.values[key] = compute()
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
        # As `Memo.get`, but with two calls fewer: a review comes through here twenty times.
        values, key = owner.memo.values, (compute, keys)
        if key not in values:
            values[key] = compute(owner, *keys)
        value: T = values[key]
        return value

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

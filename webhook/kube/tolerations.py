"""Tolerations, and which taints they match."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from webhook.common.flow_yaml import flow_yaml
from webhook.kube.labels import as_int64
from webhook.kube.model import KubeModel
from webhook.kube.taints import Taint, TaintPattern


class Toleration(KubeModel):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def __str__(self) -> str:
        """`written` as a line of YAML."""
        return _as_yaml(self.key, self.operator, self.value, self.effect, self.toleration_seconds)

    def written(self) -> dict[str, object]:
        """As a manifest has it."""
        return self.model_dump(by_alias=True, exclude_defaults=True)

    @property
    def pattern(self) -> TaintPattern:
        """The taints that it tolerates. An empty key stands for any."""
        value = self.value if self.operator in ("", "Equal") else None
        return TaintPattern(self.key, value, self.effect or None)

    def unlimited(self) -> "Toleration":
        if self.toleration_seconds is None:
            return self
        return self.model_copy(update={"toleration_seconds": None})

    def tolerates(self, taint: Taint) -> bool:
        return self.tolerates_some(taint.pattern)

    def tolerates_some(self, pattern: TaintPattern) -> bool:
        """Whether this tolerates any taint that fits the pattern."""
        if self.key and self.key != pattern.key:
            return False
        if self.effect and pattern.effect and self.effect != pattern.effect:
            return False
        if self.operator == "Exists" or pattern.value is None:
            return True
        if self.operator in ("Gt", "Lt"):
            return self._compares(pattern.value)
        return self.operator in ("", "Equal") and self.value == pattern.value

    def _compares(self, value: str) -> bool:
        # An API server only lets Gt and Lt through when their feature gate is on.
        number, bound = canonical_int(value), canonical_int(self.value)
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound


# Every fix prints a whole list of tolerations, and a cluster's authors write the same few.
@lru_cache(maxsize=1024)
def _as_yaml(*values: str | int | None) -> str:
    names = "key", "operator", "value", "effect", "tolerationSeconds"
    given = zip(names, values, strict=True)
    return flow_yaml({name: value for name, value in given if value or value == 0})


def canonical_int(text: str) -> int | None:
    number = as_int64(text)
    return number if str(number) == text else None


def added_to(before: Sequence[Toleration], after: Sequence[Toleration]) -> Sequence[Toleration]:
    """Those that only `after` has. Most fixes append theirs, and the rest need no comparing."""
    rest = after[len(before) :] if after[: len(before)] == before else after
    keys = {toleration.key for toleration in rest}
    had = {toleration for toleration in before if toleration.key in keys}
    return [toleration for toleration in rest if toleration not in had] if had else rest


def first_match(tolerations: Iterable[Toleration], taint: Taint) -> Toleration | None:
    """The one whose `tolerationSeconds` decides on eviction. For many taints, see `Tolerations`."""
    keys = (taint.key, "")
    for item in tolerations:
        if item.key in keys and item.tolerates(taint):
            return item
    return None


class Tolerations:
    """A pod's tolerations, indexed so that a look-up costs the same for ten or ten thousand."""

    def __init__(self, items: Sequence[Toleration]) -> None:
        self.items = items
        self._first_of: dict[TaintPattern, int] = {}
        self._comparisons: dict[str, list[int]] = {}
        for position, item in enumerate(items):
            if item.operator in ("Exists", "Equal", ""):
                self._first_of.setdefault(item.pattern, position)
            else:
                self._comparisons.setdefault(item.key, []).append(position)

    def first(self, taint: Taint) -> Toleration | None:
        """As `first_match`."""
        found = [
            self._first_of[wide] for wide in taint.pattern.widenings() if wide in self._first_of
        ]
        found += (
            at for at in self._comparisons.get(taint.key, ()) if self.items[at].tolerates(taint)
        )
        return self.items[min(found)] if found else None

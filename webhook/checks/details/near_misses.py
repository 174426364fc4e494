"""What an author most likely meant, judged against the labels and taints that nodes really have."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from webhook.common import deadline
from webhook.common.spelling import closest, is_typo_of
from webhook.kube.labels import Requirement, shown_value
from webhook.kube.taints import Taint
from webhook.kube.tolerations import Toleration
from webhook.kube.well_known import CONTROL_PLANE_KEYS, DEPRECATED_LABELS
from webhook.placement.fleet import Fleet

# Near misses are a courtesy. A template with thousands of entries gets them for its first ones.
MOST_HINTED = 32
# For one requirement. A label such as the hostname has a value for each node.
_MOST_COMPARISONS = 20_000

_FLAG_VALUES = {"", "true"}
_OLD_LABELS = {new: old for old, new in DEPRECATED_LABELS.items()}


class LabelMiss(NamedTuple):
    written: Requirement
    meant: Requirement
    advice: str
    # Sure enough to warn about unasked, and to correct in a fix.
    sure: bool

    @property
    def quotes_values(self) -> bool:
        """Whether the advice tells a value that the nodes have."""
        return self.meant.values != self.written.values


def label_miss(written: Requirement, fleet: Fleet) -> LabelMiss | None:
    """The correction of a requirement whose key, or one of whose values, no node has."""
    miss = _value_miss if fleet.with_key(written.key) else _key_miss
    return miss(written, fleet)


def _key_miss(written: Requirement, fleet: Fleet) -> LabelMiss | None:
    for key, advice, sure in _keys_like(written.key, fleet):
        if fleet.with_key(key):
            meant = written.model_copy(update={"key": key})
            further = _value_miss(meant, fleet)
            if further and further.sure:
                return LabelMiss(written, further.meant, f"{advice} Also, {further.advice}", sure)
            return LabelMiss(written, meant, advice, sure)
    return None


def _keys_like(key: str, fleet: Fleet) -> Iterator[tuple[str, str, bool]]:
    if new := DEPRECATED_LABELS.get(key):
        yield new, f"that label is deprecated; did you mean {new}?", True
    if old := _OLD_LABELS.get(key):
        yield old, f"these nodes have only its older name; did you mean {old}?", True
    if key in CONTROL_PLANE_KEYS:
        for other in CONTROL_PLANE_KEYS:
            yield other, f"that label was renamed; did you mean {other}?", True
    if near := closest(key, fleet.label_keys()):
        yield near, f"did you mean {near}?", is_typo_of(key, near)
    for other in fleet.label_keys():
        if other.endswith(f"/{key}"):
            yield other, f"did you mean {other}?", False


def _value_miss(written: Requirement, fleet: Fleet) -> LabelMiss | None:
    if written.operator not in ("In", "NotIn"):
        return None
    present = fleet.label_values(written.key)
    absent = [value for value in written.values[:MOST_HINTED] if value not in present]
    for value in absent[: max(1, _MOST_COMPARISONS // max(1, len(present)))]:
        deadline.check()
        if value in _FLAG_VALUES and len(present) == 1 and _FLAG_VALUES.issuperset(present):
            (actual,) = present
            if actual in written.values:
                continue
            operator = "Exists" if written.operator == "In" else "DoesNotExist"
            advice = f'the nodes have "{actual}", not "{value}"; use {operator}, which fits both'
            return LabelMiss(written, Requirement(key=written.key, operator=operator), advice, True)
        near = closest(value, present)
        if near is not None and near not in written.values:
            values = tuple(near if given == value else given for given in written.values)
            meant = written.model_copy(update={"values": values})
            return LabelMiss(written, meant, f"did you mean {near}?", is_typo_of(value, near))
    return None


def toleration_miss(toleration: Toleration, taint: Taint) -> str | None:
    """How a toleration just fails to match a taint, or None if it is about something else."""
    key = toleration.key
    if not _are_related(key, taint.key) or toleration.tolerates(taint):
        return None
    if key != taint.key:
        if key in CONTROL_PLANE_KEYS:
            return f"the taint was renamed: it tolerates {key}, and the key here is {taint.key}"
        return f"it tolerates {key}; did you mean {taint.key}?"
    if toleration.operator == "Exists" or toleration.value == taint.value:
        return f"the effect differs: it tolerates {toleration.effect}, the taint is {taint.effect}"
    if not toleration.value:
        return (
            f"a toleration with no value and no `operator: Exists` matches only an empty value, "
            f"and the taint has {taint.value}"
        )
    if not taint.value or is_typo_of(toleration.value, taint.value):
        return (
            f"the value differs: it tolerates {toleration.value}, "
            f"the taint has {shown_value(taint.value)}"
        )
    return None


def is_misspelling(written: Toleration, meant: Toleration) -> bool:
    """An older name or another effect does not count: another cluster may have that taint."""
    if written.key != meant.key:
        return _are_related(written.key, meant.key) and is_typo_of(written.key, meant.key)
    if written.operator == "Exists" or written.value == meant.value:
        return False
    return not (written.value and meant.value) or is_typo_of(written.value, meant.value)


def first_toleration_miss(tolerations: Iterable[Toleration], taint: Taint) -> str | None:
    return next(filter(None, (toleration_miss(written, taint) for written in tolerations)), None)


@lru_cache(maxsize=4096)
def _are_related(key: str, other: str) -> bool:
    return (key in CONTROL_PLANE_KEYS and other in CONTROL_PLANE_KEYS) or is_typo_of(key, other)

"""Taints, and how they are written: `key[=value][:effect]`."""

from itertools import product, starmap
from typing import NamedTuple

from webhook.common.errors import did_you_mean
from webhook.kube.labels import is_label_key, is_label_value
from webhook.kube.model import KubeModel

NO_SCHEDULE = "NoSchedule"
NO_EXECUTE = "NoExecute"
PREFER_NO_SCHEDULE = "PreferNoSchedule"
EFFECTS = (NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE)


class Taint(KubeModel):
    key: str
    value: str = ""
    effect: str

    def __str__(self) -> str:
        return f"{self.key}{self.value and '='}{self.value}:{self.effect}"

    @property
    def pattern(self) -> "TaintPattern":
        return TaintPattern(self.key, self.value, self.effect)


class TaintPattern(NamedTuple):
    """A written taint. A part that was left out is None."""

    key: str
    value: str | None
    effect: str | None

    def __str__(self) -> str:
        value = "" if self.value is None else f"={self.value}"
        effect = "" if self.effect is None else f":{self.effect}"
        return self.key + value + effect

    def widenings(self) -> list["TaintPattern"]:
        """Itself, and each pattern that includes it. An empty key stands for any."""
        parts = product((self.key, ""), (self.value, None), (self.effect, None))
        return list(starmap(TaintPattern, parts))

    def fits(self, taint: Taint) -> bool:
        return (
            self.key == taint.key
            and self.value in (None, taint.value)
            and self.effect in (None, taint.effect)
        )


def parse_taint_pattern(text: str) -> TaintPattern:
    """Raises ValueError."""
    pair, colon, effect = text.partition(":")
    key, equals, value = pair.partition("=")
    if not is_label_key(key):
        raise ValueError(f"in the taint {text!r}, {key!r} is not a legal key")
    if not is_label_value(value):
        raise ValueError(f"in the taint {text!r}, {value!r} is not a legal value")
    if colon and effect not in EFFECTS:
        hint = did_you_mean(effect, EFFECTS) or f"; use one of {', '.join(EFFECTS)}"
        raise ValueError(f"in the taint {text!r}, {effect!r} is not an effect{hint}")
    return TaintPattern(key, value if equals else None, effect if colon else None)


def parse_taint(text: str) -> Taint:
    """A whole taint: the effect is required, and no value means an empty one."""
    key, value, effect = parse_taint_pattern(text)
    if effect is None:
        raise ValueError(f"the taint {text!r} needs an effect, as in {text}:{NO_SCHEDULE}")
    return Taint(key=key, value=value or "", effect=effect)

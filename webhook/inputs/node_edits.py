"""Changes to a node, written as for `kubectl label` and `kubectl taint`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.common.errors import did_you_mean
from webhook.kube.labels import is_label_key, is_label_value
from webhook.kube.node import Node
from webhook.kube.taints import Taint, TaintPattern, parse_taint, parse_taint_pattern


class NodeEdit(NamedTuple):
    """It overwrites, as kubectl does with --overwrite."""

    # A value of None removes the label.
    labels: Mapping[str, str | None]
    taints: Sequence[Taint]
    untaints: Sequence[TaintPattern]

    def __str__(self) -> str:
        return ", ".join(
            [
                *(
                    f"no label {key}" if value is None else f"label {key}={value}"
                    for key, value in self.labels.items()
                ),
                *(f"taint {taint}" for taint in self.taints),
                *(f"no taint {pattern}" for pattern in self.untaints),
            ]
        )

    def applied_to(self, node: Node) -> Node:
        gone = [*self.untaints, *(TaintPattern(new.key, None, new.effect) for new in self.taints)]
        kept = [old for old in node.taints if not any(pattern.fits(old) for pattern in gone)]
        merged = {**node.labels, **self.labels}
        labels = {key: value for key, value in merged.items() if value is not None}
        return node.model_copy(update={"labels": labels, "taints": (*kept, *self.taints)})

    def idle_removals(self, nodes: Sequence[Node]) -> Iterator[str]:
        """A remark on each removal that finds nothing to remove, which is likely a typo."""
        keys = {key for node in nodes for key in node.labels}
        taints = {taint for node in nodes for taint in node.taints}
        for key, value in self.labels.items():
            if value is None and key not in keys:
                yield f"there is no label {key} to remove{did_you_mean(key, keys)}"
        for pattern in self.untaints:
            if not any(map(pattern.fits, taints)):
                written = {
                    f"{old.key}:{old.effect}" if pattern.effect else old.key for old in taints
                }
                yield f"there is no taint {pattern} to remove{did_you_mean(str(pattern), written)}"


def parse_node_edit(labels: Sequence[str], taints: Sequence[str]) -> NodeEdit:
    """Raises ValueError, as kubectl refuses, also for two changes that contradict each other."""
    by_key: dict[str, str | None] = {}
    for key, value in map(_parse_label, labels):
        if by_key.setdefault(key, value) != value:
            raise ValueError(f"the label {key} is given twice, in different ways")
    added = list(dict.fromkeys(parse_taint(text) for text in taints if not text.endswith("-")))
    # kubectl removes by key and effect, whatever the value.
    removed = [
        parse_taint_pattern(text[:-1])._replace(value=None) for text in taints if text.endswith("-")
    ]
    for position, taint in enumerate(added):
        earlier = [TaintPattern(other.key, None, other.effect) for other in added[:position]]
        if any(pattern.fits(taint) for pattern in (*removed, *earlier)):
            raise ValueError(f"the taint {taint.key} is given twice, in different ways")
    return NodeEdit(by_key, added, removed)


def _parse_label(text: str) -> tuple[str, str | None]:
    key, equals, value = text.partition("=")
    if not equals:
        if not text.endswith("-"):
            raise ValueError(f"write the label {text!r} as KEY=VALUE, or as KEY- to remove it")
        key = text[:-1]
    if not is_label_key(key):
        raise ValueError(f"in the label {text!r}, {key!r} is not a legal key")
    if not is_label_value(value):
        raise ValueError(f"in the label {text!r}, {value!r} is not a legal value")
    return key, value if equals else None

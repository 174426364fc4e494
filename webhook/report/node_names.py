"""Some nodes in a few words: their pools first, and their names where those add something."""

from webhook.common.memo import memoized
from webhook.common.text import counted, printable, some_of
from webhook.kube.well_known import POOL_LABELS
from webhook.placement.bitsets import NodeSet
from webhook.placement.fleet import Fleet
from webhook.placement.pools.members import members_by_pool

_MOST_NAMES = 3
_MOST_POOLS = 3
# Three names that are longer than this together are a cloud's, and tell a reader little.
_SHORT_NAMES = 60
# A denial looks at every pool, and a label with more values than this names no pools anyway.
_MOST_POOLS_KNOWN = 500


def with_nodes(text: str, fleet: Fleet, nodes: NodeSet) -> str:
    """As in `TEXT, in pool gpu (3)`, or `TEXT (a, b, c and 4 more)` for nodes of no pool."""
    pools = _by_pool(fleet, nodes)
    return f"{text}, in {pools}" if pools else f"{text} ({printable(_names(fleet, nodes))})"


def some_nodes(fleet: Fleet, nodes: NodeSet) -> str:
    return _by_pool(fleet, nodes) or printable(_names(fleet, nodes))


def pool_of(fleet: Fleet, node: NodeSet) -> str | None:
    return next((name for name, members in _pools(fleet) if members & node), None)


def _names(fleet: Fleet, nodes: NodeSet) -> str:
    return some_of(fleet.names(nodes, _MOST_NAMES), nodes.bit_count(), _MOST_NAMES)


@memoized
def _pools(fleet: Fleet) -> list[tuple[str, NodeSet]]:
    """The largest first."""
    if sum(len(fleet.label_values(key)) for key in POOL_LABELS) > _MOST_POOLS_KNOWN:
        return []
    pools = members_by_pool(fleet, virtual=0).items()
    return sorted(pools, key=lambda pool: (-pool[1].bit_count(), pool[0]))


def _by_pool(fleet: Fleet, nodes: NodeSet) -> str:
    """Empty if none of the nodes is in a pool."""
    parts, unpooled = [], nodes
    for name, members in _pools(fleet):
        if part := members & unpooled:
            parts.append((part.bit_count(), name, part, members))
            if not (unpooled := unpooled ^ part):
                break
    if not parts:
        return ""
    parts.sort(key=lambda part: (-part[0], part[1]))
    is_few = nodes.bit_count() <= _MOST_NAMES
    are_short = is_few and len(_names(fleet, nodes)) <= _SHORT_NAMES
    words = []
    for count, name, part, members in parts[:_MOST_POOLS]:
        if are_short or nodes.bit_count() == 1:
            which = _names(fleet, part)
        elif part == members:
            which = str(count)
        else:
            which = f"{count} of {members.bit_count()}"
            # The pool's name does not lead to these nodes, so one of them is named.
            which += f", such as {fleet.names(part, 1)[0]}" if len(parts) == 1 else ""
        words.append(f"{name} ({which})")
    text = f"pool{'s' if parts[1:] else ''} {some_of(words, len(parts), _MOST_POOLS)}"
    if unpooled:
        others = counted(unpooled.bit_count(), "other node")
        text += f", and {_names(fleet, unpooled) if are_short else others}"
    return printable(text)

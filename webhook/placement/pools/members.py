"""The pool that each node belongs to, going by its labels."""

from collections import defaultdict

from webhook.kube import well_known
from webhook.placement.bitsets import NodeSet
from webhook.placement.fleet import Fleet

_ROLE_PREFIX = "node-role.kubernetes.io/"


def members_by_pool(fleet: Fleet, virtual: NodeSet) -> dict[str, NodeSet]:
    """Each node is in one pool at most: the first that claims it."""
    claims = [("control-plane", fleet.with_key(key)) for key in well_known.CONTROL_PLANE_KEYS]
    for key in well_known.POOL_LABELS:
        claims += [(value, fleet.with_label(key, value)) for value in fleet.label_values(key)]
    claims.append(("virtual", virtual))
    roles = [key for key in fleet.label_keys() if key.startswith(_ROLE_PREFIX)]
    # Nodes with a special role are often workers as well.
    roles.sort(key=lambda key: (fleet.with_key(key).bit_count(), key))
    claims += [(key.removeprefix(_ROLE_PREFIX), fleet.with_key(key)) for key in roles]

    pools: dict[str, NodeSet] = defaultdict(int)
    free = fleet.everyone
    for name, nodes in claims:
        if name and (taken := nodes & free):
            pools[name] |= taken
            free ^= taken
    return pools

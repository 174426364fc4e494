from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from webhook.checks.sdk import Action, Check, Context, Finding
from webhook.checks.sdk.parameters import NonEmpty, WrittenTaintPattern
from webhook.checks.shared.startup import untolerated_startup_taints
from webhook.kube.taints import TaintPattern
from webhook.placement.pools.startup import pool_startup_keys
from webhook.placement.startup_taints import nidhogg_key, taints_to_tolerate


class StartupDeadlock(Check):
    """An agent must tolerate the startup taints that wait for it.

    A new node keeps such a taint until the agent's pod is ready there, so without the toleration it
    never finishes joining. It fires whether or not a node has the taint now. A network plugin and a
    cloud controller manager must each also tolerate the taint that waits for the other, since a new
    cluster's nodes have both. While every node is still joining, it only warns.

    Common network, mesh and storage agents are known by their names, as is one that a nidhogg taint
    names. For one of your own, give `for` and `taints`, or use `starts-first`.

    Example:
        rule: {taints: ["example.com/agent-not-ready:NoSchedule"]}
        nodes:
          web-1: {}
          web-2: {taints: ["example.com/agent-not-ready:NoSchedule"]}
        fires: {}
        passes:
          tolerations: [{key: example.com/agent-not-ready, operator: Exists}]
    """

    default_action: ClassVar[Action] = "warn"

    taints: Annotated[tuple[WrittenTaintPattern, ...], NonEmpty] = Field(
        (),
        description="Each as key[=value][:effect]. Default: those known to wait for this agent.",
    )

    def required_taints(self) -> tuple[TaintPattern, ...]:
        return self.taints

    def findings(self, context: Context) -> Iterator[Finding]:
        if taints := self.taints or [
            *taints_to_tolerate(context.daemon_set),
            *_of_nidhogg(context),
        ]:
            yield from untolerated_startup_taints(context, taints)


def _of_nidhogg(context: Context) -> list[TaintPattern]:
    """Only a node or a pool that has the taint shows that nidhogg waits for this DaemonSet."""
    key, cluster = nidhogg_key(context.daemon_set), context.cluster
    is_in_use = (cluster.fleet and key in cluster.fleet.taints) or key in pool_startup_keys(cluster)
    return [TaintPattern(key, None, None)] if is_in_use else []

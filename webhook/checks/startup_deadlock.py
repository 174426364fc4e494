from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from webhook.checks.sdk import Action, Check, Context, Finding
from webhook.checks.sdk.parameters import NonEmpty, WrittenTaintPattern
from webhook.checks.shared.startup import untolerated_startup_taints
from webhook.placement.startup_taints import taints_to_tolerate


class StartupDeadlock(Check):
    """An agent must tolerate the startup taints that wait for it.

    A new node keeps such a taint until the agent's pod is ready there, so without the toleration it
    never finishes joining. It fires whether or not a node has the taint now. A network plugin and a
    cloud controller manager must each also tolerate the taint that waits for the other, since a new
    cluster's nodes have both. While every node is still joining, it only warns.

    Common network, mesh and storage agents are known by their names. For one of your own, give
    `for` and `taints`.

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

    def findings(self, context: Context) -> Iterator[Finding]:
        if taints := self.taints or taints_to_tolerate(context.daemon_set):
            yield from untolerated_startup_taints(context, taints)

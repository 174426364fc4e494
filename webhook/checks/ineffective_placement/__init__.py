from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from webhook.checks.ineffective_placement import affinity, tolerations
from webhook.checks.sdk import Action, Check, Context, Detail, Finding, no_fix
from webhook.checks.sdk.parameters import NonEmpty
from webhook.kube.pod import host_ports
from webhook.placement.notes import Note

Code = Literal[
    "preferred-affinity",
    "empty-term",
    "void-term",
    "pointless-term",
    "near-miss-selector",
    "near-miss-toleration",
    "overridden-seconds",
    "looping-seconds",
    "unselected-pool",
    "surge-host-port",
]


def _surge_host_port(context: Context) -> Iterator[Finding]:
    daemon_set = context.daemon_set
    if daemon_set.surges and (ports := host_ports(daemon_set.pod)):
        advice = (
            "the new pod waits for the port, and the old pod waits for the new one; "
            "use maxSurge: 0 with maxUnavailable: 1"
        )
        yield Finding(
            "surge-host-port",
            f"{daemon_set} has maxSurge and host port {ports[0]}, so every rollout will stall",
            details=lambda: [Detail(advice)],
            remedies=no_fix("change spec.updateStrategy; a fix changes only the pod spec"),
            path=("spec", "updateStrategy", "rollingUpdate", "maxSurge"),
        )


_PITFALLS: dict[Code, Callable[[Context], Iterator[Finding]]] = {
    "preferred-affinity": affinity.preferred_affinity,
    "empty-term": affinity.empty_term,
    "void-term": affinity.void_term,
    "pointless-term": affinity.pointless_term,
    "near-miss-selector": affinity.near_miss_selector,
    "near-miss-toleration": tolerations.near_miss_toleration,
    "overridden-seconds": tolerations.overridden_seconds,
    "looping-seconds": tolerations.looping_seconds,
    "unselected-pool": tolerations.unselected_pool,
    "surge-host-port": _surge_host_port,
}


class IneffectivePlacement(Check):
    """A field does not do what its author thinks.

    It never denies.

    - `preferred-affinity`: it does nothing in a DaemonSet.
    - `empty-term`: an empty affinity term matches no node.
    - `void-term`: a term is invalid, or contradicts itself.
    - `pointless-term`: a term lets in what another keeps out.
    - `near-miss-selector`: the nodes spell a label another way.
    - `near-miss-toleration`: it only nearly matches a taint.
    - `overridden-seconds`: the controller overrides `tolerationSeconds`.
    - `looping-seconds`: `tolerationSeconds` on a lasting taint evicts for ever.
    - `unselected-pool`: it tolerates its devices' pool, but does not select it.
    - `surge-host-port`: `maxSurge` with a host port stalls every rollout.

    Example:
        rule: {}
        nodes:
          etcd-1: {taints: ["node-role.kubernetes.io/etcd=true:NoExecute"]}
          web-1: {}
        fires:
          tolerations: [{key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoSchedule}]
        passes:
          tolerations: [{key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoExecute}]
    """

    default_action: ClassVar[Action] = "warn"

    ignore: Annotated[tuple[Code, ...], NonEmpty] = Field((), description="Codes to leave out.")

    def findings(self, context: Context) -> Iterator[Finding]:
        for code, pitfall in _PITFALLS.items():
            if code not in self.ignore:
                for finding in pitfall(context):
                    finding.advisory = True
                    yield finding

    def caveats(self, context: Context) -> Iterator[Note]:
        if reason := context.why_no_nodes:
            yield Note(
                "no-nodes", f"not evaluated: typos in selectors, and terms with no effect; {reason}"
            )

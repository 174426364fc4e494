from collections.abc import Iterator, Sequence
from typing import ClassVar

from pydantic import Field

from webhook.checks.details.causes import counts, pool_names
from webhook.checks.findings.pools import pools_where
from webhook.checks.sdk import Action, Check, Context, Detail, Finding, no_fix
from webhook.checks.sdk.parameters import NodeSetName, Scope, TaintPatterns
from webhook.checks.sdk.placed import JudgedPools
from webhook.checks.startup_deadlock import untolerated_startup_taints
from webhook.common.private_text import private
from webhook.common.text import counted, some_of
from webhook.kube.running_pod import RunningPod
from webhook.kube.taints import NO_EXECUTE, NO_SCHEDULE, TaintPattern
from webhook.placement.bitsets import NodeSet, positions_in, set_of, without
from webhook.placement.causes import first_causes
from webhook.placement.conventions import Gate
from webhook.placement.membership import down_nodes, leaving_nodes
from webhook.placement.notes import Note
from webhook.placement.pools.startup import startup_taints_of
from webhook.placement.scheduler.existing_pods import existing_pods_of

_ADVICE = (
    "launch the nodes with the taint, and have node-readiness-controller or nidhogg remove it "
    "once the agent is ready"
)


class StartsFirst(Check):
    """An agent must be ready on a new node before other work starts there.

    Nodes must be launched with a taint that a tool such as node-readiness-controller or nidhogg
    removes once the agent is ready. For other DaemonSets, `taints` are then temporary. `for` is
    required.

    - `no-gate`: a pool launches nodes with none of `taints`. On admission this only warns.
    - `locked-out`: the agent does not tolerate them.
    - `work-started`: in an audit with pods, work other than daemon and static pods runs where the
      agent is not Ready. There is no grace.

    Example:
        rule: {for: [demo/agent], taints: [example.com/agent-not-ready]}
        nodes:
          web-1: {}
          web-2: {taints: ["example.com/agent-not-ready:NoSchedule"]}
        fires: {}
        passes:
          tolerations: [{key: example.com/agent-not-ready, operator: Exists}]
    """

    default_action: ClassVar[Action] = "warn"

    for_: Scope = Field(alias="for", description="The DaemonSets that must start first.")
    nodes: NodeSetName = "all"
    taints: TaintPatterns = Field(description="Each as key[=value][:effect].")

    def gates(self) -> Sequence[Gate]:
        return [Gate(taint.key, self.names) for taint in self.taints]

    def required_taints(self) -> Sequence[TaintPattern]:
        return self.taints

    def findings(self, context: Context) -> Iterator[Finding]:
        yield from self._no_gate(context)
        yield from untolerated_startup_taints(context, self.taints, "locked-out")
        is_installed = context.old is None and context.cluster.standing(context.daemon_set.key)
        if is_installed and not context.why_no_nodes and context.nodes.pods.shows_ready:
            yield from self._work_started(context)

    def caveats(self, context: Context) -> Iterator[Note]:
        if not context.pools:
            what = f"whether new nodes have the taints of rule {self.name}"
            yield Note("no-pools", f"not evaluated: {what}; no pool is known")

    def _no_gate(self, context: Context) -> Iterator[Finding]:
        ungated, unchecked = pools_where(context, self._ungated)
        if ungated and context.pools:
            yield Finding(
                "no-gate",
                f"{context.daemon_set} may start after other work in "
                f"{pool_names(context.pools, ungated)}, whose new nodes lack the taint "
                f"{some_of([str(taint) for taint in self.taints])}",
                pools=ungated,
                remedies=no_fix(_ADVICE),
                # The agent has to be installed before its gate.
                advisory=context.on_admission,
            )
        yield from unchecked

    def _ungated(self, pools: JudgedPools) -> NodeSet:
        nodes = pools.in_set(self.nodes) & pools.real
        for gate in self.taints:
            for effect in {gate.effect or NO_SCHEDULE, gate.effect or NO_EXECUTE}:
                nodes = without(nodes, pools.fleet.with_taint(gate._replace(effect=effect)))
            for taint, launched in startup_taints_of(pools.fleet).items():
                nodes = without(nodes, launched if gate.fits(taint) else 0)
        return nodes

    def _work_started(self, context: Context) -> Iterator[Finding]:
        placed, fleet = context.nodes, context.nodes.fleet
        # The pods of an unreachable node may be long gone.
        passed_over = down_nodes(fleet)[0] | leaving_nodes(fleet) | placed.pods.ready.nodes
        for member in context.other_members:
            passed_over |= context.beside(member).nodes.pods.ready.nodes
        unguarded = without(placed.in_set(self.nodes) & placed.real, passed_over)
        pods_on = existing_pods_of(context.cluster, fleet).on
        work = {
            position: [*filter(_is_work, pods_on[position])] for position in positions_in(unguarded)
        }
        if not (nodes := set_of([position for position, pods in work.items() if pods])):
            return

        def details() -> Iterator[Detail]:
            yield from counts(
                first_causes([*placed.pods.why_not_ready, *placed.skips], nodes), "without it"
            )
            names = [str(pod) for pods in work.values() for pod in pods]
            yield Detail(private(f"running there: {some_of(names)}", ""))

        yield Finding(
            "work-started",
            f"{context.daemon_set} is not Ready on {counted(nodes.bit_count(), 'node')} "
            "where other work runs",
            nodes=nodes,
            reports_blocked=True,
            details=details,
            remedies=no_fix(_ADVICE),
        )


def _is_work(pod: RunningPod) -> bool:
    # The kubelet names a static pod after its node, and no taint holds one back.
    return pod.phase == "Running" and not (pod.daemon_set or pod.name.endswith(f"-{pod.node}"))

"""`daemonguard what-if`: what a change to nodes would do to the DaemonSets. It changes nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.audit import exit_status, require_daemon_sets
from webhook.cli.options import Source
from webhook.cli.output import show, tell
from webhook.common.errors import InputError, did_you_mean
from webhook.common.text import counted, some_of
from webhook.kube.well_known import HOSTNAME_LABEL, OS_LABEL

if TYPE_CHECKING:
    from webhook.kube.node import Node
    from webhook.placement.fleet import Fleet


@click.command("what-if")
@click.option(
    "--node", "names", metavar="NAME", multiple=True, help="Change this node. Repeatable."
)
@click.option("-l", "--selector", metavar="SELECTOR", help="Change the nodes that match.")
@click.option("--like", metavar="NODE", help="Add a node that starts as a copy of this one.")
@click.option("--pool", metavar="NAME", help="Add a node of one of the policy's pools.")
@click.option(
    "--label", "labels", metavar="K=V|K-", multiple=True, help="Set or remove a label. Repeatable."
)
@click.option(
    "--taint",
    "taints",
    metavar="K=V:EFFECT|K:EFFECT-",
    multiple=True,
    help="Set or remove a taint. Repeatable.",
)
@options.policy_option(required=False, help="Also show the rules that would then fail.")
@options.output_option("json")
@options.source_options
def command(
    names: Sequence[str],
    selector: str | None,
    like: str | None,
    pool: str | None,
    labels: Sequence[str],
    taints: Sequence[str],
    policy_path: str | None,
    output: str,
    source: Source,
) -> None:
    """Show which DaemonSets would gain, lose or miss nodes, before the nodes change.

    Without --node or -l, it adds a new node. It never writes to the cluster. Exits with 1 if the
    change would break a rule that denies; else with 2 for bad input or no DaemonSet; else with 0.
    """
    from webhook.analysis.what_if import Scenario
    from webhook.checks.sdk.context import ClusterSettings
    from webhook.inputs.node_edits import parse_node_edit
    from webhook.policy.loading import load_policy
    from webhook.report.what_if import what_if_json, what_if_text

    if sum(each is not None for each in (names or None, selector, like, pool)) > 1:
        raise click.UsageError("give only one of --node, --selector, --like and --pool")
    if not (labels or taints or like or pool):
        raise click.UsageError("say what changes, with --label, --taint, --like or --pool")
    if pool and not policy_path:
        raise click.UsageError("--pool names one of a policy's pools, so it needs --policy")
    try:
        edit = parse_node_edit(labels, taints)
    except ValueError as error:
        raise InputError(str(error)) from None
    options.refuse_stdin_twice(policy_path, *source.snapshots)
    policy = load_policy(policy_path) if policy_path else None
    settings = policy.settings if policy else ClusterSettings.built_in()
    cluster = options.load_state(source).cluster
    fleet = options.require_fleet(cluster)
    require_daemon_sets(cluster)

    if names or selector is not None:
        nodes = _existing(fleet, names, selector)
        subject = f"{counted(len(nodes), 'node')} ({some_of([node.name for node in nodes])})"
    else:
        subject, node = _new(fleet, settings.pools, like, pool)
        nodes = [node]
        if OS_LABEL not in edit.applied_to(node).labels:
            tell(f"note: every real node has the label {OS_LABEL}; add it, or use --like")
    for remark in edit.idle_removals(nodes):
        tell(f"note: {remark}")

    scenario = Scenario(cluster, fleet, [edit.applied_to(node) for node in nodes])
    effects = list(scenario.effects(settings.conventions, policy, datetime.now(UTC)))
    if output == "json":
        show(what_if_json(scenario, effects))
    else:
        title = f"{subject} with {edit}" if str(edit) else subject
        show(what_if_text(title, scenario, effects))
    raise SystemExit(exit_status([each.verdict for each in effects if each.verdict]))


def _existing(fleet: "Fleet", names: Sequence[str], selector: str | None) -> list["Node"]:
    from webhook.kube.selectors import parse_selector

    if selector is None:
        return [_named(fleet, name, "node") for name in sorted(set(names))]
    try:
        nodes = fleet.matching(parse_selector(selector))
    except ValueError as error:
        raise InputError(str(error)) from None
    if not nodes:
        raise InputError(f"no node matches {selector}")
    return list(fleet.members(nodes))


def _new(fleet: "Fleet", pools: "Fleet", like: str | None, pool: str | None) -> tuple[str, "Node"]:
    """A node under a free name, and the words for it."""
    from webhook.kube.node import Node

    subject, model = "a new node", Node(name="")
    if like is not None:
        subject, model = f"a new node like {like}", _named(fleet, like, "node")
    elif pool is not None:
        subject, model = f"a new node of the pool {pool}", _named(pools, pool, "pool")
    names = (f"new-node-{number}" if number else "new-node" for number in count())
    name = next(name for name in names if not fleet.is_name(name))
    labels = model.labels | {HOSTNAME_LABEL: name}
    return subject, model.model_copy(update={"name": name, "labels": labels})


def _named(fleet: "Fleet", name: str, noun: str) -> "Node":
    if name not in fleet.positions:
        raise InputError(f"there is no {noun} called {name}{did_you_mean(name, fleet.positions)}")
    return fleet.nodes[fleet.positions[name]]

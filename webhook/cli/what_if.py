"""`daemonguard what-if`: what a change to nodes would do to the DaemonSets. It changes nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import conclude, show, tell, tell_error
from webhook.common.errors import InputError
from webhook.report.formats import printer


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
@options.output_option("what-if")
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
    from webhook.analysis.what_if import Target, what_if
    from webhook.inputs.node_edits import parse_node_edit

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
    policy = options.load_policy(policy_path) if policy_path else None
    needs, render = printer(output, "what-if")
    cluster, target = options.load_state(source).cluster, Target(names, selector, like, pool)
    result = what_if(cluster, policy, target, edit, datetime.now(UTC), needs)
    for note in result.notes:
        tell(f"note: {note}")
    for problem in result.errors:
        tell_error(problem)
    show(render(result))
    conclude([each.result for each in result.effects if each.result], result.errors)

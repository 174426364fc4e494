"""`daemonguard what-if`: what a change to nodes would do to the DaemonSets. It changes nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import click

from webhook.analysis.what_if import Target, of_edit, of_proposal, what_if
from webhook.cli import options
from webhook.cli.clusters import Source, load_state, source_options
from webhook.cli.output import present, tell_notes
from webhook.cli.policy_choice import given_policy, placing_policy
from webhook.common.errors import InputError
from webhook.inputs.node_edits import parse_node_edit
from webhook.inputs.pools import read_proposal
from webhook.report.formats import printer
from webhook.results.report import Report


@click.command("what-if")
@click.option(
    "--node", "names", metavar="NAME", multiple=True, help="Change this node. Repeatable."
)
@click.option("-l", "--selector", metavar="SELECTOR", help="Change the nodes that match.")
@click.option("--like", metavar="NODE", help="Add a node that starts as a copy of this one.")
@click.option(
    "--pool", metavar="NAME", help="Try one of the policy's pools, or one that was discovered."
)
@click.option(
    "-f",
    "--filename",
    "files",
    type=options.FILE,
    metavar="FILE",
    multiple=True,
    help="A file or folder of NodePools, cloud pool JSON or Nodes, as they would be. Repeatable.",
)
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
@options.policy_option("Also show the rules that would then fail.")
@options.output_option("what-if")
@options.cluster_name_option
@source_options
def command(
    names: Sequence[str],
    selector: str | None,
    like: str | None,
    pool: str | None,
    files: Sequence[str],
    labels: Sequence[str],
    taints: Sequence[str],
    policy_paths: Sequence[str],
    output: str,
    source: Source,
) -> None:
    """Show what a change of nodes would do to the DaemonSets.

    Without --node, -l or -f, it adds a new node. It never writes to the cluster. Exits with 1 if
    the change would break a rule that denies; else with 2 for bad input or no DaemonSet.
    """
    if sum(value is not None for value in (names or None, selector, like, pool, files or None)) > 1:
        raise click.UsageError("give only one of --node, --selector, --like, --pool and -f")
    if not (labels or taints or like or pool or files):
        raise click.UsageError("say what changes, with --label, --taint, --like, --pool or -f")
    if files and (labels or taints):
        raise click.UsageError("-f takes no --label or --taint; write them in the file")
    try:
        edit = parse_node_edit(labels, taints)
    except ValueError as error:
        raise InputError(str(error)) from None
    given = given_policy(policy_paths)
    needs, render = printer(output, "what-if")
    cluster = load_state(source).cluster
    policy = placing_policy(given, source, cluster.name)
    if files:
        proposal = read_proposal(files, cluster.name)
        tell_notes(proposal.warnings)
        hypothesis = of_proposal(cluster, policy, proposal)
    else:
        hypothesis = of_edit(cluster, policy, Target(names, selector, like, pool), edit)
    result = what_if(hypothesis, policy, datetime.now(UTC), needs if given else None)
    results = [effect.result for effect in result.effects if effect.result]
    present(Report(results, result.errors, result.notes), partial(render, result))

"""`daemonguard audit`: every DaemonSet that is already there, against a policy."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import conclude, show, tell_error
from webhook.cli.progress import progress
from webhook.report.formats import printer


@click.command("audit")
@options.policy_option()
@options.rule_option
@options.namespace_option_for("Show one namespace. Default: all.")
@options.all_namespaces_option
@options.output_option("audit")
@click.option(
    "-v", "--verbose", is_flag=True, help="As text: every finding, note and fix, and the matrix."
)
@options.cluster_name_option
@options.source_options
def command(
    policy_paths: Sequence[str],
    rules: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    output: str,
    verbose: bool,
    cluster_name: str | None,
    source: Source,
) -> None:
    """Hold every DaemonSet of a cluster against a policy, and map what runs where.

    Exits with 1 if any would be denied; else with 2 for bad input, a rule that had no nodes or
    no readiness to read, or no DaemonSet; else with 0.
    """
    from webhook.analysis.audit.audit import audit
    from webhook.analysis.requirements import require_daemon_sets, standing_daemon_sets
    from webhook.kube.kinds import DAEMON_SET

    options.refuse_stdin_twice(*policy_paths, *source.snapshots)
    needs, render = printer(output, "audit")
    policy = options.load_policy(policy_paths, rules)
    state = options.load_state(source, events=True)
    # Where a rule requires a DaemonSet, a cluster that has none is a finding and no error.
    if not (DAEMON_SET in state.cluster.listed and any(it.check.audit_only for it in policy.rules)):
        require_daemon_sets(state.cluster)
    total, done = len(standing_daemon_sets(state.cluster)), count(1)
    now, locations = datetime.now(UTC), state.locations if needs.locations else None
    with progress("auditing") as say:
        result = audit(
            policy,
            replace(state.cluster, name=cluster_name or state.cluster.name),
            now,
            needs,
            namespace=None if all_namespaces else namespace,
            locations=locations,
            pause=lambda: say(f"auditing DaemonSets: {next(done)} of {total}"),
        )
    for error in result.errors:
        tell_error(error)
    show(render(result, verbose=verbose) if output == "text" else render(result))
    conclude([each.result for each in result.daemon_sets], result.errors)

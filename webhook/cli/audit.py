"""`daemonguard audit`: every DaemonSet that is already there, against a policy."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.clusters import Sources, cluster_options, files_of, load_states
from webhook.cli.output import present, tell_notes
from webhook.cli.policy_choice import choose_policy, optional_policy_option
from webhook.cli.progress import progress
from webhook.report.formats import FOR_ONE_CLUSTER, printer

if TYPE_CHECKING:
    from webhook.inputs.snapshots.state import State
    from webhook.policy.policy import Policy
    from webhook.results.audit import Audit
    from webhook.results.needs import Needs


@click.command("audit")
@optional_policy_option
@options.rule_option
@options.namespace_option_for("Show one namespace. Default: all.")
@options.all_namespaces_option
@options.output_option("audit")
@click.option(
    "-v", "--verbose", is_flag=True, help="As text: every finding, note and fix, and the matrix."
)
@cluster_options
def command(
    policy_paths: Sequence[str],
    rules: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    output: str,
    verbose: bool,
    sources: Sources,
) -> None:
    """Hold every DaemonSet of a cluster against a policy.

    Exits with 1 if any would be denied; else with 2 for bad input, a rule that had no nodes or
    no readiness to read, or no DaemonSet; else with 0.
    """
    from webhook.analysis.audit.several import audit_clusters

    options.refuse_stdin_twice(*policy_paths, *files_of(sources))
    if len(sources) > 1 and output in FOR_ONE_CLUSTER:
        raise click.UsageError(f"-o {output} holds one cluster; run it once for each --cluster")
    needs, render = printer(output, "audit")
    render = partial(render, verbose=verbose) if output == "text" else render
    policy, sources = choose_policy(policy_paths, rules, sources)
    states = load_states(sources, lambda source: options.load_state(source, events=True))
    now = datetime.now(UTC)
    audit_one = partial(_audit, policy, now, None if all_namespaces else namespace)
    present(audit_clusters(policy, states, now, needs, audit_one), render)


def _audit(
    policy: "Policy", now: datetime, namespace: str | None, state: "State", needs: "Needs"
) -> "Audit":
    from webhook.analysis.audit.audit import audit
    from webhook.analysis.requirements import require_daemon_sets
    from webhook.kube.kinds import DAEMON_SET
    from webhook.policy.cluster_scope import scope_warnings

    cluster, policy = state.cluster, policy.in_cluster(state.cluster.name)
    tell_notes(scope_warnings(policy))
    # Where a rule requires a DaemonSet, a cluster that has none is a finding and no error.
    if not (cluster.knows(DAEMON_SET) and any(rule.check.audit_only for rule in policy.rules)):
        require_daemon_sets(cluster)
    total, done = len(cluster.active_daemon_sets()), count(1)
    with progress("auditing") as say:
        return audit(
            policy,
            cluster,
            now,
            needs,
            namespace=namespace,
            locations=state.locations if needs.locations else None,
            on_judged=lambda: say(f"auditing DaemonSets: {next(done)} of {total}"),
        )

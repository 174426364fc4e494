"""`daemonguard audit`: every DaemonSet that is already there, against a policy."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import count

import click

from webhook.analysis.audit.whole_cluster import audit_report
from webhook.analysis.clusters import EvaluationOf, report_on
from webhook.cli import options
from webhook.cli.clusters import Source, cluster_options, load_state, load_states
from webhook.cli.output import present, progress
from webhook.cli.policy_choice import choose_policy, optional_policy_option
from webhook.inputs.snapshots.state import State
from webhook.policy.loading import default_policy
from webhook.report.formats import FOR_ONE_CLUSTER, printer
from webhook.results.needs import Needs
from webhook.results.report import Report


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
    sources: Sequence[Source],
) -> None:
    """Hold every DaemonSet of a cluster against a policy.

    Exits with 1 if any would be denied; else with 2 for bad input, a rule that had no nodes or
    no readiness to read, or no DaemonSet.
    """
    if len(sources) > 1 and output in FOR_ONE_CLUSTER:
        raise click.UsageError(f"-o {output} holds one cluster; run it once for each --cluster")
    needs, render = printer(output, "audit")
    policy, sources = choose_policy(policy_paths, rules, sources)
    if output == "text":
        is_own = policy.digest != default_policy().digest
        render = partial(render, verbose=verbose, is_own_policy=is_own)
    states = load_states(sources, partial(load_state, events=True))
    now = datetime.now(UTC)
    shown = None if all_namespaces else namespace

    def judge(state: State, needs: Needs) -> tuple[Report, EvaluationOf]:
        total, done = len(state.cluster.active_daemon_sets()), count(1)
        with progress("auditing") as say:

            def on_judged() -> None:
                say(f"auditing DaemonSets: {next(done)} of {total}")

            return audit_report(policy, state, now, needs, shown, on_judged)

    present(report_on(states, needs, judge), render)

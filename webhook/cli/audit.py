"""`daemonguard audit`: every DaemonSet that is already there, against a policy."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import show, tell_broken_rules, tell_error
from webhook.common.errors import InputError, Location, did_you_mean

if TYPE_CHECKING:
    from webhook.analysis.audit.audit import Audit
    from webhook.inputs.snapshots.state import State
    from webhook.placement.cluster import Cluster
    from webhook.policy.evaluation import Evaluation
    from webhook.report.located import Located


@click.command("audit")
@options.policy_option()
@click.option("-n", "--namespace", metavar="NS", help="Show one namespace. Default: all.")
@options.output_option("json", "sarif", "html")
@options.source_options
def command(policy_path: str, namespace: str | None, output: str, source: Source) -> None:
    """Hold every DaemonSet of a cluster against a policy, and map what runs where.

    Exits with 1 if any would be denied; else with 2 for bad input, a rule that had no nodes to
    read, or no DaemonSet; else with 0.
    """
    from webhook.analysis.audit.audit import audit
    from webhook.policy.loading import load_policy

    options.refuse_stdin_twice(policy_path, *source.snapshots)
    policy = load_policy(policy_path)
    state = options.load_state(source)
    require_daemon_sets(state.cluster)
    result = audit(policy, state.cluster, datetime.now(UTC))
    if namespace:
        known = {each.daemon_set.namespace for each in result.daemon_sets}
        if namespace not in known:
            raise InputError(f"no DaemonSet found in {namespace}{did_you_mean(namespace, known)}")
        result = result.within(namespace)

    verdicts = [each.verdict for each in result.daemon_sets]
    errors = []
    if lacking := next((each for each in verdicts if each.lacked_nodes), None):
        errors.append(InputError(f"some rules need nodes: {lacking.context.why_no_nodes}"))
        tell_error(errors[0])
    if output == "html":
        from webhook.report.html import audit_html

        # As bytes: the page says that it is UTF-8, whatever the terminal's encoding is.
        click.echo(audit_html(result).encode())
    else:
        show(_render(result, state, output, errors))
    raise SystemExit(exit_status(verdicts))


def require_daemon_sets(cluster: "Cluster") -> None:
    from webhook.analysis.audit.audit import standing_daemon_sets
    from webhook.kube.kinds import DAEMON_SET

    if reason := cluster.unreadable.get(DAEMON_SET):
        raise InputError(f"cannot read the DaemonSets: {reason}")
    if DAEMON_SET not in cluster.listed:
        raise InputError(
            "no DaemonSet found in the snapshot; add `kubectl get daemonsets -A -o yaml` as another"
        )
    if not standing_daemon_sets(cluster):
        raise InputError("no DaemonSet found in the cluster")


def exit_status(verdicts: Sequence["Evaluation"]) -> int:
    broken = tell_broken_rules(verdicts)
    if any(each.outcome == "deny" for each in verdicts):
        return 1
    return 2 if broken or any(each.lacked_nodes for each in verdicts) else 0


def _render(result: "Audit", state: "State", output: str, errors: Sequence[InputError]) -> str:
    if output == "sarif":
        from webhook.report.sarif import sarif_text

        places = [(each, state.locations.get(each.daemon_set.key)) for each in result.daemon_sets]
        return sarif_text([_located(each.verdict, place) for each, place in places], errors)
    from webhook.report.audit import audit_json, audit_text

    return audit_json(result) if output == "json" else audit_text(result)


def _located(verdict: "Evaluation", location: Location | None) -> "Located":
    from webhook.report.located import Located

    return Located(verdict, (lambda *_path: location) if location else None)

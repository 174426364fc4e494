"""One cluster's audit, as a part of the command's report."""

from collections.abc import Callable
from datetime import datetime

from webhook.analysis.audit.whole_cluster import audit
from webhook.analysis.clusters import EvaluationOf
from webhook.analysis.requirements import require_daemon_sets
from webhook.inputs.snapshots.state import State
from webhook.kube.kinds import DAEMON_SET
from webhook.policy.change import DaemonSetChange
from webhook.policy.cluster_scope import scope_warnings
from webhook.policy.evaluation import Evaluation
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.report import Report
from webhook.results.verdict import Result


def audit_report(
    policy: Policy,
    state: State,
    now: datetime,
    needs: Needs,
    namespace: str | None,
    on_judged: Callable[[], None],
) -> tuple[Report, EvaluationOf]:
    cluster, policy = state.cluster, policy.in_cluster(state.cluster.name)
    # Where a rule requires a DaemonSet, a cluster that has none is a finding and no error.
    if not (cluster.knows(DAEMON_SET) and any(rule.check.audit_only for rule in policy.rules)):
        require_daemon_sets(cluster)
    # A format asks for this on behalf of `check`. An audit has no before.
    needs = needs._replace(old_nodes=False)
    locations = state.locations if needs.locations else None
    found = audit(
        policy, cluster, now, needs, namespace=namespace, locations=locations, on_judged=on_judged
    )

    def judged_again(result: Result) -> Evaluation | None:
        """To keep the evaluations of every cluster would take much memory."""
        if result.daemon_set.key not in cluster.daemon_sets:
            return None
        return judge(policy, cluster, DaemonSetChange.audited(result.daemon_set), now)

    report = Report(found.results, found.errors, scope_warnings(policy), audits=[found])
    return report, judged_again

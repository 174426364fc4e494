"""One change, judged in each of the clusters that it goes to."""

from dataclasses import replace
from datetime import datetime

from webhook.analysis.check.check import check
from webhook.analysis.clusters import EvaluationOf, States, report_on
from webhook.inputs.cloud_pools.clusters import PoolOwners
from webhook.inputs.manifests.reading import ManifestSet
from webhook.inputs.snapshots.state import State
from webhook.policy.change import Requester
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.report import Report


def check_report(
    policy: Policy,
    states: States,
    manifests: ManifestSet,
    old: ManifestSet | None,
    now: datetime,
    needs: Needs,
    requester: Requester | None,
    *,
    force: bool,
    prune: bool,
) -> Report:
    """It reads nothing, so edited manifests can be judged again on the same `states`."""
    owners = PoolOwners(
        [*manifests.companions, *manifests.replaced, *(old.companions if old else ())], list(states)
    )

    def of_cluster(found: ManifestSet, name: str | None) -> ManifestSet:
        companions = owners.of_cluster(name, found.companions)
        return replace(
            found, companions=companions, replaced=owners.of_cluster(name, found.replaced)
        )

    def judge(state: State, needs: Needs) -> tuple[Report, EvaluationOf]:
        name = state.cluster.name
        after, before = of_cluster(manifests, name), old and of_cluster(old, name)
        return check(policy, state, after, before, now, needs, requester, force=force, prune=prune)

    report = report_on(states, needs, judge)
    errors = [*manifests.errors, *filter(None, [owners.error()]), *report.errors]
    return report._replace(errors=errors, notes=[*owners.notes(), *report.notes])

"""The audits of several clusters under one policy."""

from collections.abc import Callable
from datetime import datetime

from webhook.analysis.clusters import States, not_judged, not_verified, readable, said_once
from webhook.common.errors import InputError
from webhook.inputs.snapshots.state import State
from webhook.kube.kinds import Key
from webhook.placement.cluster import Cluster
from webhook.policy.change import DaemonSetChange
from webhook.policy.fixes import search_for_installed, with_fixes
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.results.audit import Audit
from webhook.results.needs import Needs
from webhook.results.report import Report, results_of
from webhook.results.verdict import Result


def audit_clusters(
    policy: Policy,
    states: States,
    now: datetime,
    needs: Needs,
    audit_one: Callable[[State, Needs], Audit],
) -> Report:
    """Where `audit_one` raises InputError, that cluster counts as unreadable."""
    if len(states) == 1:
        audit = audit_one(next(iter(readable(states).values())), needs)
        return Report(results_of(audit), audit.errors, audits=[audit])
    audits: dict[str, Audit] = {}
    clusters: dict[str, Cluster] = {}
    failures: dict[str, InputError] = {}
    for name, state in zip(map(str, states), states.values(), strict=True):
        try:
            if isinstance(state, InputError):
                raise state
            audits[name], clusters[name] = audit_one(state, needs.without_fixes), state.cluster
        except InputError as error:
            failures[name] = not_judged(name, error)
    groups: dict[Key, dict[str, Result]] = {}
    for name, each in audits.items():
        for audited in (it for it in each.daemon_sets if not it.absent):
            groups.setdefault(audited.daemon_set.key, {})[name] = audited.result
    policies = {name: policy.in_cluster(name) for name in clusters}
    for group in groups.values():
        if any(result.findings for result in group.values()):
            judged = [name for name, result in group.items() if not result.lacked_nodes]
            search = not_verified([*group, *failures], judged) or search_for_installed(
                [
                    judge(
                        policies[name],
                        clusters[name],
                        DaemonSetChange.audited(each.daemon_set),
                        now,
                    )
                    for name, each in group.items()
                ]
            )
            fixed = with_fixes(list(group.values()), search, needs)
            group.update(zip(list(group), fixed, strict=True))
    for name, each in audits.items():
        entries = [
            it if it.absent else it._replace(result=groups[it.daemon_set.key][name])
            for it in each.daemon_sets
        ]
        audits[name] = each._replace(daemon_sets=entries)
    errors = said_once({name: each.errors for name, each in audits.items()}, states)
    results = [result for audit in audits.values() for result in results_of(audit)]
    return Report(
        sorted(results, key=lambda result: result.daemon_set.key),
        [*failures.values(), *errors],
        clusters={str(name): failures.get(str(name)) for name in states},
        audits=list(audits.values()),
    )

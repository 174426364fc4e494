"""One change, judged in each of the clusters that it goes to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from webhook.analysis.check.check import ClusterCheck, Judged, check
from webhook.analysis.clusters import States, cluster_errors, not_verified, readable, said_once
from webhook.common.text import with_clusters
from webhook.inputs.cloud_pools.clusters import PoolOwners
from webhook.inputs.manifests.reading import ManifestSet
from webhook.kube.kinds import Key
from webhook.policy.change import Requester
from webhook.policy.evaluation import Evaluation
from webhook.policy.fixes import FixSearch, search_for_installed, with_fixes
from webhook.policy.policy import Policy
from webhook.results.needs import Needs
from webhook.results.report import Report
from webhook.results.verdict import Result


def check_clusters(
    policy: Policy,
    states: States,
    manifests: ManifestSet,
    old: ManifestSet | None,
    now: datetime,
    needs: Needs,
    requester: Requester | None = None,
    *,
    force: bool = False,
    prune: bool = False,
) -> Report:
    """It reads nothing, so edited manifests can be judged again on the same `states`."""
    several = len(states) > 1
    own_needs = needs.without_fixes if several else needs
    owners = PoolOwners(
        [*manifests.companions, *manifests.replaced, *(old.companions if old else ())], list(states)
    )

    def in_cluster(name: str | None, found: ManifestSet) -> ManifestSet:
        companions, replaced = (
            owners.of_cluster(name, of) for of in (found.companions, found.replaced)
        )
        return replace(found, companions=companions, replaced=replaced)

    checks = {
        name: check(
            policy,
            state,
            in_cluster(name, manifests),
            old and in_cluster(name, old),
            now,
            own_needs,
            requester,
            force=force,
            prune=prune,
        )
        for name, state in readable(states).items()
    }
    results = []
    # By identity, as two manifests may have one name.
    by_manifest: dict[int, dict[str | None, Judged]] = {id(it): {} for it in manifests.daemon_sets}
    for name, each in checks.items():
        for judged in each.judged:
            by_manifest.setdefault(id(judged.written), {})[name] = judged
    for group in filter(None, by_manifest.values()):
        results += (
            _with_one_fix(group, states, needs) if several else [it.result for it in group.values()]
        )
    results += _harmed_by_pools(checks, states, needs)
    unread = cluster_errors(states)
    notes = with_clusters({str(name): it.notes for name, it in checks.items()}, len(states))
    return Report(
        results,
        [
            *manifests.errors,
            *filter(None, [owners.error(), *unread.values()]),
            *said_once({name: it.errors for name, it in checks.items()}, states),
        ],
        [
            *owners.notes(),
            *(replace(note, message=prefix + note.message) for note, prefix in notes.items()),
        ],
        unread,
    )


def _harmed_by_pools(
    checks: Mapping[str | None, ClusterCheck], states: States, needs: Needs
) -> Iterator[Result]:
    groups: dict[Key, list[tuple[Result, Evaluation]]] = {}
    for each in checks.values():
        for result, evaluation in each.installed:
            groups.setdefault(result.daemon_set.key, []).append((result, evaluation))
    for group in groups.values():
        results, evaluations = zip(*group, strict=True)
        if not any(each.findings for each in results):
            continue
        if len(states) > 1:
            search = not_verified(states, checks) or search_for_installed(evaluations)
            yield from with_fixes(results, search, needs)
        else:
            yield from results


def _with_one_fix(group: Mapping[str | None, Judged], states: States, needs: Needs) -> list[Result]:
    results = [each.result for each in group.values()]
    if results[0].deleted:
        return results
    evaluations = {
        name: each.evaluation
        for name, each in group.items()
        if each.evaluation and not each.result.lacked_nodes
    }
    written = next(iter(group.values())).written.daemon_set.pod
    search = not_verified(states, evaluations) or FixSearch(list(evaluations.values()), written)
    return with_fixes(results, search, needs)

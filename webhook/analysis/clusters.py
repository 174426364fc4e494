"""One report on a list of clusters, for `check` and `audit`. One cluster is a list of one."""

from collections.abc import Callable, Mapping, Sequence

from webhook.common.errors import InputError
from webhook.common.text import some_of, with_clusters
from webhook.inputs.snapshots.state import State
from webhook.placement.notes import across_clusters
from webhook.policy.evaluation import Evaluation
from webhook.policy.fixes import FixSearch, with_fixes
from webhook.results.needs import Needs
from webhook.results.report import Report, by_daemon_set
from webhook.results.verdict import Result

# By name, or why it could not be read. A single cluster may have no name.
States = Mapping[str | None, State | InputError]
# Gives the evaluation behind a result, or None if that has no template to fix.
EvaluationOf = Callable[[Result], Evaluation | None]


def readable(states: States) -> list[State]:
    return [state for state in states.values() if isinstance(state, State)]


def report_on(
    states: States, needs: Needs, judge: Callable[[State, Needs], tuple[Report, EvaluationOf]]
) -> Report:
    """Of several clusters, one that cannot be judged does not stop the others."""
    several = len(states) > 1
    reports: dict[str, Report] = {}
    evaluation_of: dict[str | None, EvaluationOf] = {}
    failures: dict[str | None, InputError] = {}
    for name, state in states.items():
        try:
            if isinstance(state, InputError):
                raise state
            own_needs = needs.without_fixes if several else needs
            reports[name or ""], evaluation_of[name] = judge(state, own_needs)
        except InputError as error:
            if not several:
                raise
            message = f"cluster {name} was not judged: {error.cause}"
            failures[name] = InputError(message, error.location)

    # From each result to its copy with the fix, which all the clusters share.
    results: dict[Result, Result] = {}
    for group in by_daemon_set(result for own in reports.values() for result in own.results):
        has_findings = any(result.findings for result in group)
        fixed = group
        if several and has_findings:
            evaluations = [evaluation_of[result.cluster](result) for result in group]
            fixed = _with_one_fix(group, list(filter(None, evaluations)), states, failures, needs)
        # One that is not among the manifests is news only if the change harms it somewhere.
        if has_findings or not group[0].installed:
            results.update(zip(group, fixed, strict=True))

    errors = {
        name: [(error.cause, error.location) for error in own.errors]
        for name, own in reports.items()
    }
    prefixes = with_clusters(errors, len(states))
    return Report(
        results=list(results.values()),
        errors=[
            *failures.values(),
            *(InputError(prefix + cause, place) for (cause, place), prefix in prefixes.items()),
        ],
        notes=across_clusters({name: own.notes for name, own in reports.items()}, len(states)),
        clusters={name: failures.get(name) for name in states if name},
        audits=[audit.with_results(results) for own in reports.values() for audit in own.audits],
    )


def _with_one_fix(
    results: list[Result],
    evaluations: Sequence[Evaluation],
    states: States,
    failures: Mapping[str | None, InputError],
    needs: Needs,
) -> list[Result]:
    """A manifest's fix must be verified in every cluster, and an installed DaemonSet's in those
    that may have it."""
    if not evaluations or results[0].deleted:
        return results
    manifest = evaluations[0].change.manifest
    concerned = states if manifest else [*(result.cluster for result in results), *failures]
    judged = {result.cluster for result in results if not result.lacked_nodes}
    first, *others = (evaluation.context.daemon_set.pod for evaluation in evaluations)
    search: FixSearch | str
    if unjudged := [str(name) for name in concerned if name not in judged]:
        search = f"none can be verified in {some_of(unjudged)}"
    elif not manifest and any(pod != first for pod in others):
        search = "its pod spec differs between the clusters; give one alone for a fix there"
    else:
        search = FixSearch(evaluations)
    return with_fixes(results, search, needs)

"""Judges a manifest as the webhook would, which leaves a very large template unjudged."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from webhook.inputs.manifests.reading import Manifest
from webhook.inputs.snapshots.items import raw_object
from webhook.inputs.snapshots.state import State
from webhook.kube.daemonset import DaemonSet
from webhook.kube.template_size import too_large
from webhook.placement.cluster import Cluster
from webhook.policy import size_limits
from webhook.policy.change import Change, RawChange
from webhook.policy.evaluation import Evaluation
from webhook.policy.finishing import finish
from webhook.policy.judge import judge
from webhook.policy.policy import Policy
from webhook.results.needs import AppliedAction, Needs
from webhook.results.verdict import Result, RuleFinding, RuleSummary

_SIZE_LIMIT = RuleSummary(
    "size-limit", "size-limit", "deny", "built in", "A template must be small enough to judge.", ""
)


def judge_within_limits(
    policy: Policy,
    state: State,
    cluster: Cluster,
    change: Change,
    manifest: Manifest,
    old: Manifest | None,
    now: datetime,
    needs: Needs,
) -> tuple[Result, Evaluation | None]:
    """There is no Evaluation if it is too large. If only its old version is, it counts as new."""
    if manifest.is_too_large:
        old_raw = change.old and raw_object(change.old)
        denied = size_limits.is_denied_unjudged(RawChange(raw_object(change.daemon_set), old_raw))
        unjudged = Result(
            change.daemon_set, "warn", [], [], None, [], cluster.fleet, None, None, [], False
        )
        unjudged = unjudged._replace(cluster=cluster.name)
        cause = f"could not be checked: {size_limits.TOO_LARGE}"
        return _with_size_finding(unjudged, "deny" if denied else "warn", cause, manifest), None
    old_too_large = bool(old and old.is_too_large)
    if not old and change.old:
        old_too_large = _is_too_large(
            _Installed(state.revisions[change.old.key].template, change.old)
        )
    if old_too_large:
        change = change._replace(old=None, specs=None, spec_changed=True, template_changed=True)
    evaluation = judge(policy, cluster, change, now)
    result = finish(evaluation, needs, manifest.document.locate)
    if old_too_large:
        result = _with_size_finding(result, "warn", f"was {size_limits.OLD_TOO_LARGE}", manifest)
    return result, evaluation


@dataclass(frozen=True)
class _Installed:
    """Equal for equal templates, which most clusters share. Measuring one is slow."""

    digest: str
    daemon_set: DaemonSet = field(compare=False)


@lru_cache(maxsize=1024)
def _is_too_large(installed: _Installed) -> bool:
    return too_large(raw_object(installed.daemon_set))


def _with_size_finding(result: Result, action: AppliedAction, text: str, at: Manifest) -> Result:
    headline, location = f"{result.daemon_set} {text}", at.document.locate("spec", "template")
    finding = RuleFinding(
        _SIZE_LIMIT, "too-large", headline, action, "unchecked", unchecked=True, location=location
    )
    return result._replace(
        verdict="deny" if "deny" in (action, result.verdict) else "warn",
        rules=[_SIZE_LIMIT, *result.rules],
        findings=[finding, *result.findings],
    )

"""Templates too large to judge. A late answer may admit, so size must not be a way past."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from webhook.checks.sdk import Check, Context, Finding
from webhook.common.errors import Location
from webhook.inputs.snapshots.items import raw_object
from webhook.kube.template_size import MAX_JUDGED_VALUES, judged_part, too_large
from webhook.placement.cluster import Cluster
from webhook.policy.baseline import Before
from webhook.policy.change import DaemonSetChange, RawChange
from webhook.policy.evaluation import Evaluation, Ruling
from webhook.policy.judge import judge, without_rules
from webhook.policy.policy import Policy, Rule
from webhook.results.needs import AppliedAction

_ADVICE = "use fewer terms, tolerations or ports"
TOO_LARGE = f"its template has more than {MAX_JUDGED_VALUES:,} values to judge; {_ADVICE}"
TOO_SLOW = f"the policy's rules cannot judge its template in time; {_ADVICE}"
OLD_TOO_LARGE = "judged as new, since its old version is too large"


class _SizeLimit(Check):
    """A template must be small enough to judge."""

    def findings(self, context: Context) -> Iterator[Finding]:
        return iter(())


def is_denied_unjudged(change: RawChange) -> bool:
    """One that exists can still be deleted, or get a new image."""
    if change.is_terminating:
        return False
    # A new release also changes the DaemonSet's own labels.
    new, old = (judged_part(version) | {"ownLabels": None} for version in change)
    return new != old or (too_large(change.new) and not too_large(change.old))


def judge_within_limit(
    policy: Policy, cluster: Cluster, change: DaemonSetChange, now: datetime, before: Before | None
) -> Evaluation:
    """Only a manifest is measured here. A review is measured before a model is made of it."""
    if change.manifest is None:
        return judge(policy, cluster, change, now, before)
    old = change.old and raw_object(change.old)
    if change.manifest.is_too_large:
        denied = is_denied_unjudged(RawChange(raw_object(change.daemon_set), old))
        unjudged = without_rules(policy, cluster, replace(change, old=None), now)
        text = f"could not be checked: {TOO_LARGE}"
        return _with_size_ruling(unjudged, "deny" if denied else "warn", text)
    if too_large(old):
        as_new = replace(change, old=None, specs=None, spec_changed=True, template_changed=True)
        judged = judge(policy, cluster, as_new, now)
        return _with_size_ruling(judged, "warn", f"was {OLD_TOO_LARGE}")
    return judge(policy, cluster, change, now, before)


def _with_size_ruling(judged: Evaluation, action: AppliedAction, text: str) -> Evaluation:
    name = "size-limit"
    rule = Rule(name, _SizeLimit(name=name, check=name), "deny", Location("built in"))
    headline = f"{judged.change.daemon_set} {text}"
    finding = Finding("too-large", headline, path=("spec", "template"), unchecked=True)
    ruling = Ruling(rule, finding, action, "unchecked")
    return replace(judged, rules=[rule, *judged.rules], rulings=[ruling, *judged.rulings])

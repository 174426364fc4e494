"""Templates too large to judge. A late answer may admit, so size must not be a way past."""

from webhook.kube.template_size import MAX_JUDGED_VALUES, judged_part
from webhook.policy.change import RawChange

_ADVICE = "use fewer terms, tolerations or ports"
TOO_LARGE = f"its template has more than {MAX_JUDGED_VALUES:,} values to judge; {_ADVICE}"
TOO_SLOW = f"the policy's rules cannot judge its template in time; {_ADVICE}"
OLD_TOO_LARGE = "judged as new, since its old version is too large"


def is_denied_unjudged(change: RawChange) -> bool:
    """One that exists can still be deleted, or get a new image."""
    return not change.is_deletion and judged_part(change.new) != judged_part(change.old)

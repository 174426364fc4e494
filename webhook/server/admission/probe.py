"""The answer to `daemonguard doctor`'s probe: that we were reached, and then what we lack."""

from webhook import __version__
from webhook.analysis.idle_rules import idle_rules
from webhook.kube.daemonset import PROBE_ANNOTATION
from webhook.kube.kinds import DAEMON_SET
from webhook.kube.raw import field_at
from webhook.placement.cluster import Cluster
from webhook.policy.policy import Policy
from webhook.server.admission.decision import warning
from webhook.server.admission.readers import Reader
from webhook.server.admission.review import Review
from webhook.server.background.reloading import PolicyFiles

_MOST_NOTES = 8


def probe_echoes(review: Review, files: PolicyFiles, cluster: Cluster, reader: Reader) -> list[str]:
    """Empty unless the review is a probe."""
    token = review.dry_run and field_at(review.new, "metadata", "annotations", PROBE_ANNOTATION)
    if not token:
        return []
    lines = [f"answered by daemonguard {__version__}"]
    if files.failure:
        lines.append("fault: its policy files are bad, so it goes by the last good ones")
    if lacking := ", ".join(kind.plural for kind in cluster.unreadable if not kind.optional):
        lines.append(f"fault: it cannot read {lacking}, so the rules that need them are unchecked")
    lines += reader(lambda: _of_policy(files.policy, cluster), list[str])
    return [warning(review, f"probe {str(token)[:64]} {line}") for line in lines]


def _of_policy(policy: Policy, cluster: Cluster) -> list[str]:
    notes = [note.message for note in policy.warnings]
    if cluster.knows(DAEMON_SET):
        idle = cluster.memo.get((idle_rules, policy), lambda: list(idle_rules(policy, cluster)))
        notes += [note.message for note in sorted(idle, key=lambda note: not note.is_warning)]
    if rest := notes[_MOST_NOTES:]:
        notes[_MOST_NOTES:] = [f"and {len(rest)} more; `daemonguard audit` lists them"]
    return [f"digest: {policy.digest}", *(f"note: {note}" for note in notes)]

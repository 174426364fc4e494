"""Which parts of a policy concern a namespace or a cluster. None is left out in silence."""

from collections.abc import Iterable, Sequence

from webhook.common.errors import did_you_mean
from webhook.common.globs import Globs
from webhook.common.text import counted, some_of
from webhook.placement.notes import Note
from webhook.policy.policy import Policy


def reaches_namespace(patterns: Iterable[str], namespace: str | None) -> bool:
    """Whether a `for` can hold a DaemonSet of this namespace. With none given, it can."""
    return not namespace or namespace in Globs(pattern.partition("/")[0] for pattern in patterns)


def scope_notes(policy: Policy) -> list[Note]:
    whole = policy.of_all_clusters
    if policy.cluster_name is None:
        note = (
            "the cluster has no name, so rules with `clusters` apply, and such exemptions and "
            "mutations do not; give --cluster-name"
        )
        return [Note("cluster-scope", note)] if _patterns(whole) else []
    kept = {rule.name for rule in policy.rules}
    names = [rule.name for rule in whole.rules if rule.name not in kept]
    share = f"{len(names)} of {counted(len(whole.rules), 'rule')}"
    message = f"the cluster's name leaves out {share}: {some_of(names)}"
    return [Note("cluster-scope", message)] if names else []


def scope_warnings(policy: Policy) -> list[Note]:
    """A typo in the name would turn rules off."""
    name, patterns = policy.cluster_name, _patterns(policy.of_all_clusters)
    if name is None or not patterns or name in Globs(patterns):
        return []
    cause = f"the cluster name {name} matches none of the policy's `clusters`: {some_of(patterns)}"
    hint = did_you_mean(name, Globs(patterns).literals)
    return [Note("unmatched-cluster", cause + hint, is_warning=True)]


def _patterns(policy: Policy) -> list[str]:
    scopes: list[Sequence[str]] = [rule.check.clusters for rule in policy.rules]
    scopes += [exemption.clusters for exemption in policy.exemptions]
    scopes += [mutation.clusters for mutation in policy.mutations]
    return list(dict.fromkeys(pattern for scope in scopes for pattern in scope))

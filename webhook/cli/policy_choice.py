"""A command's policy: the one given, else the installed one, else the default."""

from collections.abc import Sequence
from dataclasses import replace

from webhook.cli import options
from webhook.cli.clusters import Source
from webhook.cli.output import tell_notes
from webhook.common.errors import InputError, NoClusterError
from webhook.placement.notes import Note
from webhook.policy.loading import default_policy, load_policy
from webhook.policy.policy import Policy
from webhook.policy.scopes import scope_notes, scope_warnings

optional_policy_option = options.policy_option(
    "A policy file or folder. Default: the live cluster's, or else the built-in one."
)


def given_policy(paths: Sequence[str]) -> Policy | None:
    if not paths:
        return None
    policy = load_policy(*paths)
    tell_notes(policy.warnings)
    return policy


def placing_policy(given: Policy | None, source: Source, cluster_name: str | None) -> Policy:
    """For `explain` and `what-if`, which take only the settings of a policy that was not given."""
    if given:
        policy = given.in_cluster(cluster_name)
        tell_notes([*scope_warnings(policy), *scope_notes(policy)])
        return policy
    if source.snapshots:
        return Policy.without_rules()

    from webhook.install.workload import find_installed_policy

    try:
        installed = find_installed_policy(source.connect())
    except InputError as error:
        text = f"not evaluated: the settings of any installed policy ({error})"
        tell_notes([Note("not-evaluated", text)])
        installed = None
    if installed is None or installed.policy.digest == default_policy().digest:
        return Policy.without_rules()
    text = f"placed by the installed policy's settings, from {installed.origin}; no rule is judged"
    tell_notes([Note("installed-policy", text)])
    policy = installed.policy.in_cluster(cluster_name or installed.cluster_name)
    return replace(Policy.without_rules(), settings=policy.settings, mutations=policy.mutations)


def choose_policy(
    paths: Sequence[str], rules: Sequence[str], sources: Sequence[Source]
) -> tuple[Policy, Sequence[Source]]:
    """Under an installed policy, a cluster with no name gets the one that its webhook uses."""
    if (policy := given_policy(paths)) is None:
        policies, sources = zip(*map(_choice_for, sources), strict=True)
        policy = policies[0]
        if any(other.digest != policy.digest for other in policies):
            raise InputError(
                "these clusters have different policies; pass --policy, or take one a run"
            )
        tell_notes(policy.warnings)
    return policy.only(rules) if rules else policy, sources


def _choice_for(source: Source) -> tuple[Policy, Source]:
    if source.snapshots:
        return _default("no --policy was given"), source

    from webhook.cluster.api import ApiError
    from webhook.install.workload import InstallHiddenError, find_installed_policy

    try:
        api = source.connect()
    except NoClusterError:
        return _default("no --policy was given"), source
    try:
        installed = find_installed_policy(api)
    except InstallHiddenError as error:
        why = f"you may not see whether another is installed, so the webhook may differ ({error})"
        return _default(why, is_warning=True), source
    except InputError as error:
        if isinstance(error, ApiError) and error.status in (0, 401):
            raise  # Nothing else can be read either.
        raise InputError(f"cannot read the installed policy, so pass --policy: {error}") from None
    if installed is None:
        return _default("no webhook is registered in this cluster"), source
    text = f"judged by the installed policy, from {installed.origin}"
    tell_notes([Note("installed-policy", text)])
    name = source.cluster_name or installed.cluster_name
    return installed.policy, replace(source, cluster_name=name)


def _default(why: str, *, is_warning: bool = False) -> Policy:
    text = f"judged by the built-in default policy: {why}"
    tell_notes([Note("default-policy", text, is_warning=is_warning)])
    return default_policy()

"""The policy of `check` and `audit`: the one given, else the installed one, else the default."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from webhook.cli import options
from webhook.cli.clusters import Sources
from webhook.cli.options import Source
from webhook.common.errors import InputError, NoClusterError

if TYPE_CHECKING:
    from webhook.policy.policy import Policy

optional_policy_option = options.policy_option(
    required=False,
    help="A policy file, or a folder of them. Default: the policy installed in the live cluster, "
    "or else the built-in one.",
)


class _Choice(NamedTuple):
    policy: "Policy"
    cluster_name: str | None = None


def choose_policy(
    paths: Sequence[str], rules: Sequence[str], sources: Sources
) -> tuple["Policy", Sources]:
    """Under an installed policy, a cluster with no name gets the one that its webhook uses."""
    if paths:
        return options.load_policy(paths, rules), sources
    choices = {name: _choice_for(source) for name, source in sources.items()}
    if len({choice.policy.digest for choice in choices.values()}) > 1:
        raise InputError("these clusters have different policies; pass --policy, or take one a run")
    named = {name or choices[name].cluster_name: source for name, source in sources.items()}
    return options.narrowed(next(iter(choices.values())).policy, rules), named


def _choice_for(source: Source) -> _Choice:
    if source.snapshots:
        return _default("no --policy was given")

    from webhook.cluster.api import ApiError, connect
    from webhook.install.installed_policy import InstallHiddenError, find_installed_policy

    try:
        api = connect(source.kubeconfig, source.context, source.as_user, source.as_groups)
    except NoClusterError:
        return _default("no --policy was given")
    try:
        installed = find_installed_policy(api)
    except InstallHiddenError as error:
        why = f"you may not see whether another is installed, so the webhook may differ ({error})"
        return _default(why, is_warning=True)
    except InputError as error:
        if isinstance(error, ApiError) and error.status in (0, 401):
            raise  # Nothing else can be read either.
        raise InputError(f"cannot read the installed policy, so pass --policy: {error}") from None
    if installed is None:
        return _default("no webhook is registered in this cluster")
    text = f"judged by the installed policy, from {installed.origin}"
    return _Choice(_noted(installed.policy, "installed-policy", text), installed.cluster_name)


def _default(why: str, *, is_warning: bool = False) -> _Choice:
    from webhook.policy.loading import default_policy

    text = f"judged by the built-in default policy: {why}"
    return _Choice(_noted(default_policy(), "default-policy", text, is_warning=is_warning))


def _noted(policy: "Policy", code: str, text: str, *, is_warning: bool = False) -> "Policy":
    from webhook.placement.notes import Note

    whole = policy.of_all_clusters
    notes = [Note(code, text, is_warning=is_warning), *whole.warnings]
    return replace(whole, warnings=notes).in_cluster(None)

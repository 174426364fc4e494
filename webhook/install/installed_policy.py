"""The policy of a cluster's webhook, read from the ConfigMap that its Deployment mounts."""

from dataclasses import dataclass
from http import HTTPStatus

from webhook.cluster import installation
from webhook.cluster.api import Api, ApiError
from webhook.cluster.registration import if_found, read_registration
from webhook.common.errors import InputError
from webhook.install.workload import Workload, workload_of
from webhook.policy.loading import is_policy_file, policy_in
from webhook.policy.policy import Policy

# The chart's name for the registration and the Deployment, and the manual's for the namespace.
NAME = "daemonguard"


class InstallHiddenError(InputError):
    """The user may not find out whether the webhook is installed."""


@dataclass(frozen=True, kw_only=True)
class InstalledPolicy:
    policy: Policy
    origin: str  # as in "ConfigMap daemonguard/daemonguard-policy"
    cluster_name: str | None  # as the webhook knows it


def find_installed_policy(api: Api) -> InstalledPolicy | None:
    """None if no webhook is registered. Raises if there is one and its policy cannot be read."""
    try:
        registration = read_registration(api, NAME)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return _in_the_usual_namespace(api, error)
    if registration is None or not registration.webhooks:
        return None
    service = registration.webhooks[0]["clientConfig"].get("service")
    if service is None:
        raise InputError("the webhook runs outside the cluster")
    deployment = installation.read_deployment(api, service["namespace"], service["name"])
    return policy_of(api, workload_of(deployment))


def _in_the_usual_namespace(api: Api, refusal: ApiError) -> InstalledPolicy:
    """Few users may read the registration. No search by label: a tenant could plant a match."""
    try:
        deployment = if_found(lambda: installation.read_deployment(api, NAME, NAME))
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        deployment = None
    if deployment is None:
        raise InstallHiddenError(refusal.message)
    return policy_of(api, workload_of(deployment))


def policy_of(api: Api, workload: Workload) -> InstalledPolicy:
    if not workload.policy_config_maps:
        raise InputError("the Deployment does not take it from whole ConfigMaps")
    layers = {}
    for name in workload.policy_config_maps:
        folder = f"{workload.namespace}/{name}"
        files = installation.read_config_map(api, workload.namespace, name)
        keys = sorted(filter(is_policy_file, files))
        layers[folder] = {f"{folder}/{key}": files[key] for key in keys}
    return InstalledPolicy(
        policy=policy_in(layers),
        origin=f"ConfigMap {' and '.join(layers)}",
        cluster_name=workload.cluster_name,
    )

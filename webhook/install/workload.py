"""What the webhook's Deployment runs with: its arguments, and the policy that it mounts."""

from dataclasses import dataclass
from http import HTTPStatus
from itertools import pairwise

from webhook.cluster import installation
from webhook.cluster.api import Api, ApiError
from webhook.cluster.api_object import if_found
from webhook.cluster.registration import read_registration
from webhook.common.errors import InputError
from webhook.kube.raw import Json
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


@dataclass(frozen=True, kw_only=True)
class Workload:
    namespace: str
    service_account: str
    secret: str | None  # the one that holds its certificate
    self_managed: bool  # the replicas issue and renew that certificate
    demands_client_certificate: bool
    policy_config_maps: list[str]  # empty unless each `--policy` is a whole ConfigMap
    deleted_config_map: str | None  # where the replicas remember deleted DaemonSets
    cluster_name: str | None


def workload_of(deployment: Json) -> Workload:
    pod = deployment["spec"]["template"]["spec"]
    managed_secret = _last_value(pod, "--cert-secret").rpartition("/")[2]
    mounted_secret = _volume_at(pod, _last_value(pod, "--cert-dir")).get("secret", {})
    config_maps = [_volume_at(pod, path).get("configMap") for path in _values(pod, "--policy")]
    whole = [source["name"] for source in config_maps if source and "items" not in source]
    return Workload(
        namespace=deployment["metadata"]["namespace"],
        service_account=pod.get("serviceAccountName", "default"),
        secret=managed_secret or mounted_secret.get("secretName"),
        self_managed=bool(managed_secret),
        demands_client_certificate=bool(_values(pod, "--client-ca")),
        policy_config_maps=whole if len(whole) == len(config_maps) else [],
        deleted_config_map=_last_value(pod, "--deleted-config-map").rpartition("/")[2] or None,
        cluster_name=_last_value(pod, "--cluster-name").strip() or None,
    )


def _volume_at(pod: Json, path: str) -> Json:
    mounted = {
        mount["name"]
        for container in pod["containers"]
        for mount in container.get("volumeMounts") or ()
        if mount["mountPath"] == path and "subPath" not in mount
    }
    return next((volume for volume in pod.get("volumes") or () if volume["name"] in mounted), {})


def _values(pod: Json, flag: str) -> list[str]:
    words = (
        word
        for container in pod["containers"]
        for argument in container.get("args") or ()
        for word in argument.split("=", 1)
    )
    return [value for word, value in pairwise(words) if word == flag]


def _last_value(pod: Json, flag: str) -> str:
    return next(reversed(_values(pod, flag)), "")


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

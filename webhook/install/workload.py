"""What the webhook's Deployment runs with: its arguments, and the policy that it mounts."""

from dataclasses import dataclass
from http import HTTPStatus
from itertools import pairwise

from webhook.cluster.api import Api, ApiError, ignoring
from webhook.cluster.installation import read_config_map, read_deployment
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


class Workload:
    """Reads the Deployment. Raises ApiError."""

    def __init__(self, api: Api, namespace: str, name: str) -> None:
        self._api, self._namespace = api, namespace
        self._pod = pod = read_deployment(api, namespace, name)["spec"]["template"]["spec"]
        managed_secret = _last_value(pod, "--cert-secret").rpartition("/")[2]
        mounted_secret = _volume_at(pod, _last_value(pod, "--cert-dir")).get("secret", {})
        self.service_account: str = pod.get("serviceAccountName", "default")
        # The Secret with its certificate, and whether the replicas issue and renew that.
        self.secret: str | None = managed_secret or mounted_secret.get("secretName")
        self.self_managed = bool(managed_secret)
        self.demands_client_certificate = bool(_values(pod, "--client-ca"))
        self.deleted_config_map = _last_value(pod, "--deleted-config-map").rpartition("/")[2]

    def read_policy(self) -> InstalledPolicy:
        pod = self._pod
        sources = [_volume_at(pod, path).get("configMap", {}) for path in _values(pod, "--policy")]
        if not sources or not all(source and "items" not in source for source in sources):
            raise InputError("the Deployment does not take it from whole ConfigMaps")
        layers = {}
        for source in sources:
            folder = f"{self._namespace}/{source['name']}"
            files = read_config_map(self._api, self._namespace, source["name"])
            keys = sorted(filter(is_policy_file, files))
            layers[folder] = {f"{folder}/{key}": files[key] for key in keys}
        return InstalledPolicy(
            policy=policy_in(layers),
            origin=f"ConfigMap {' and '.join(layers)}",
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
    return Workload(api, service["namespace"], service["name"]).read_policy()


def _in_the_usual_namespace(api: Api, refusal: ApiError) -> InstalledPolicy:
    """Few users may read the registration. No search by label: a tenant could plant a match."""
    workload = None
    with ignoring(HTTPStatus.FORBIDDEN), ignoring(HTTPStatus.NOT_FOUND):
        workload = Workload(api, NAME, NAME)
    if workload is None:
        raise InstallHiddenError(refusal.message)
    return workload.read_policy()

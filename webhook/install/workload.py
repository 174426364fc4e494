"""What the webhook's Deployment runs with."""

from dataclasses import dataclass
from itertools import pairwise

from webhook.kube.raw import Json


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

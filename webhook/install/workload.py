"""What the webhook's Deployment runs with."""

from dataclasses import dataclass

from webhook.kube.raw import Json


@dataclass(frozen=True, kw_only=True)
class Workload:
    service_account: str
    secret: str | None  # the one that holds its certificate
    self_managed: bool  # the replicas issue and renew that certificate
    demands_client_certificate: bool


def workload_of(deployment: Json) -> Workload:
    pod = deployment["spec"]["template"]["spec"]
    managed = _option(pod, "--cert-secret")
    volume = _volume_at(pod, _option(pod, "--cert-dir"))
    return Workload(
        service_account=pod.get("serviceAccountName", "default"),
        secret=managed.rpartition("/")[2]
        if managed
        else volume.get("secret", {}).get("secretName"),
        self_managed=bool(managed),
        demands_client_certificate=bool(_option(pod, "--client-ca")),
    )


def _volume_at(pod: Json, path: str | None) -> Json:
    mounted = {
        mount["name"]
        for container in pod["containers"]
        for mount in container.get("volumeMounts") or ()
        if mount["mountPath"] == path
    }
    return next((volume for volume in pod.get("volumes") or () if volume["name"] in mounted), {})


def _option(pod: Json, flag: str) -> str | None:
    words: list[str] = [
        word
        for container in pod["containers"]
        for argument in container.get("args") or ()
        for word in argument.split("=", 1)
    ]
    return words[words.index(flag) + 1] if flag in words[:-1] else None

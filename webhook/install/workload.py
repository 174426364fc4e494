"""What the webhook's Deployment runs with."""

from typing import NamedTuple

from webhook.kube.raw import Json


class Workload(NamedTuple):
    service_account: str
    secret: str | None  # the one that holds its certificate
    self_managed: bool  # the replicas issue and renew that certificate


def workload_of(deployment: Json) -> Workload:
    pod = deployment["spec"]["template"]["spec"]
    account = pod.get("serviceAccountName", "default")
    for container in pod["containers"]:
        if managed := _option(container, "--cert-secret"):
            return Workload(account, managed.rpartition("/")[2], self_managed=True)
    mounted = {
        mount["name"]
        for container in pod["containers"]
        for mount in container.get("volumeMounts") or ()
        if mount["mountPath"] == _option(container, "--cert-dir")
    }
    volume: Json = next((each for each in pod.get("volumes") or () if each["name"] in mounted), {})
    return Workload(account, volume.get("secret", {}).get("secretName"), self_managed=False)


def _option(container: Json, flag: str) -> str | None:
    arguments: list[str] = container.get("args") or []
    words = [word for argument in arguments for word in argument.split("=", 1)]
    return words[words.index(flag) + 1] if flag in words[:-1] else None

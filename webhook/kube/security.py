"""The parts of a pod template that Pod Security reads. None of them can hold a secret."""

from typing import Annotated, NamedTuple

from pydantic import PlainValidator

from webhook.kube.model import KubeModel, at
from webhook.kube.raw import field_at

APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
POD_SECCOMP_ANNOTATION = "seccomp.security.alpha.kubernetes.io/pod"
CONTAINER_SECCOMP_ANNOTATION = "container.seccomp.security.alpha.kubernetes.io/"
PROFILE_ANNOTATIONS = (APP_ARMOR_ANNOTATION, POD_SECCOMP_ANNOTATION, CONTAINER_SECCOMP_ANNOTATION)

# Where a network plugin installs itself, and where a storage plugin registers with the kubelet.
CNI_FOLDER = "/opt/cni/bin"
CSI_FOLDER = "/var/lib/kubelet/plugins_registry"


class SeLinuxOptions(KubeModel):
    user: str = ""
    role: str = ""
    type: str = ""


class Sysctl(KubeModel):
    name: str = ""


class SecurityContext(KubeModel):
    """A pod's or a container's. Each has only some of these fields."""

    privileged: bool = False
    allow_privilege_escalation: bool | None = None
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    proc_mount: str = "Default"
    added_capabilities: tuple[str, ...] = at("capabilities", "add", default=())
    dropped_capabilities: tuple[str, ...] = at("capabilities", "drop", default=())
    seccomp_profile: str = at("seccompProfile", "type", default="")
    app_armor_profile: str = at("appArmorProfile", "type", default="")
    host_process: bool = at("windowsOptions", "hostProcess", default=False)
    se_linux_options: SeLinuxOptions | None = None
    sysctls: tuple[Sysctl, ...] = ()


class Handler(KubeModel):
    """A probe or a lifecycle hook."""

    http_host: str = at("httpGet", "host", default="")
    tcp_host: str = at("tcpSocket", "host", default="")


class Volume(NamedTuple):
    name: str
    # The key that gives its type, such as hostPath.
    source: str
    # Of a hostPath: CNI_FOLDER or CSI_FOLDER, wherever the node has it. No other path is kept.
    plugin_folder: str = ""


def _plugin_folder(volume: object) -> str:
    path = field_at(volume, "hostPath", "path")
    path = path.replace("\\", "/").rstrip("/") if isinstance(path, str) else ""
    if path.endswith(("/cni/bin", "/cni/net.d", "/cni/conf", "/opt/cni", "/etc/cni")):
        return CNI_FOLDER
    return CSI_FOLDER if path.endswith("/plugins_registry") else ""


def _volumes(volumes: object) -> tuple[Volume, ...]:
    if not isinstance(volumes, list):
        raise ValueError("must be a list of volumes")
    found = []
    for volume in volumes:
        if not isinstance(volume, dict) or not isinstance(name := volume.get("name", ""), str):
            raise ValueError("must be a list of volumes")
        source = next((key for key in reversed(volume) if key != "name"), "emptyDir")
        found.append(Volume(name, source, _plugin_folder(volume)))
    return tuple(found)


Volumes = Annotated[tuple[Volume, ...], PlainValidator(_volumes)]

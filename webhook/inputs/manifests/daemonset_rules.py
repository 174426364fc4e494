"""What the API server demands of a DaemonSet, in the parts that we read, after its defaults."""

import re

from webhook.inputs.files.validation import described
from webhook.inputs.manifests.field import Field
from webhook.inputs.manifests.resource_rules import check_resources
from webhook.inputs.manifests.scheduling_rules import check_label_selector, check_scheduling
from webhook.kube.labels import LabelSelector


def check_rules(daemon_set: Field) -> None:
    metadata, spec = daemon_set["metadata"], daemon_set["spec"]
    metadata["name"].required().dns_subdomain()
    metadata["namespace"].dns_label()
    metadata["labels"].labels()
    template = spec["template"].required()
    template["metadata"]["labels"].labels()
    _check_selector(spec["selector"].required(), template["metadata"]["labels"])
    _check_strategy(spec["updateStrategy"])
    _check_pod(template["spec"].required())


def _check_selector(selector: Field, labels: Field) -> None:
    if not selector.value:
        raise selector.error("must not be empty; name the template's labels under matchLabels")
    check_label_selector(selector)
    if not LabelSelector.model_validate(selector.value).matches(labels.value or {}):
        raise selector.error("does not match spec.template.metadata.labels")


def _check_strategy(strategy: Field) -> None:
    strategy["type"].one_of(["RollingUpdate", "OnDelete"])
    if strategy["type"].value == "OnDelete":
        return
    rolling = strategy["rollingUpdate"]
    surge, unavailable = _amount(rolling["maxSurge"]), _amount(rolling["maxUnavailable"])
    if surge and unavailable:
        raise rolling["maxSurge"].error("needs `maxUnavailable: 0` beside it (the default is 1)")
    if not surge and not unavailable:
        raise rolling["maxUnavailable"].error("cannot be 0 unless maxSurge is above 0")


def _amount(field: Field) -> int:
    if isinstance(field.value, int):
        field.between(0, 2**31 - 1)
        return field.value
    match = re.fullmatch(r"0*([0-9]{1,3})%", field.value)
    if match is None or int(match[1]) > 100:
        expected = "expected an unquoted whole number, or a percentage up to 100%"
        raise field.error(f"{expected}, found {described(field.value)}")
    return int(match[1])


def _check_pod(pod: Field) -> None:
    pod["restartPolicy"].one_of(["Always"])
    if pod["activeDeadlineSeconds"].value is not None:
        raise pod["activeDeadlineSeconds"].error("not allowed in a DaemonSet")
    pod["priorityClassName"].dns_subdomain()
    pod["runtimeClassName"].dns_subdomain()
    if pod["os"].value is not None:
        pod["os"]["name"].required().one_of(["linux", "windows"])
    check_scheduling(pod)
    names = set()
    for container in (*pod["containers"].required(), *pod["initContainers"]):
        name = container["name"].required()
        name.dns_label()
        if name.value in names:
            raise name.error(f"another container is called {name.value} too")
        names.add(name.value)
        container["image"].required()
        check_resources(container["resources"])
        for port in container["ports"]:
            _check_port(port)
    if pod["hostNetwork"].value:
        _check_host_network(pod["containers"])


def _check_port(port: Field) -> None:
    port["containerPort"].required().between(1, 65535)
    port["hostPort"].between(1, 65535)
    port["protocol"].one_of(["TCP", "UDP", "SCTP"])


def _check_host_network(containers: Field) -> None:
    for container in containers:
        for port in container["ports"]:
            if port["hostPort"].value not in (None, port["containerPort"].value):
                raise port["hostPort"].error("must equal containerPort when hostNetwork is true")

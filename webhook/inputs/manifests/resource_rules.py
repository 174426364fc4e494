"""What the API server demands of the resources of a container, and of a whole pod."""

from webhook.common.errors import did_you_mean
from webhook.inputs.manifests.field import Field
from webhook.kube.pod import PodSpec
from webhook.kube.quantity import format_quantity, parse_quantity
from webhook.kube.requests import CPU, MEMORY, container_limits, is_extended, peak

_STANDARD_RESOURCES = (CPU, MEMORY, "ephemeral-storage")
_HUGE_PAGES = "hugepages-"


def check_resources(resources: Field) -> None:
    for name, amount in (*resources["requests"].entries(), *resources["limits"].entries()):
        if "/" not in name and not name.startswith(_HUGE_PAGES) and name not in _STANDARD_RESOURCES:
            hint = did_you_mean(name, _STANDARD_RESOURCES) or ", as in example.com/gpu"
            raise amount.error(f"not a standard resource, and others need a prefix{hint}")
        if parse_quantity(amount.value) < 0:
            raise amount.error("must not be negative")
        if is_extended(name) and parse_quantity(amount.value) % 1000:
            raise amount.error("must be a whole number")
    for name, request in resources["requests"].entries():
        limit = resources["limits"][name].value
        excess = None if limit is None else parse_quantity(request.value) - parse_quantity(limit)
        if excess != 0 and (is_extended(name) or name.startswith(_HUGE_PAGES)):
            raise request.error("this resource cannot be overcommitted, so it needs an equal limit")
        if excess is not None and excess > 0:
            raise request.error(f"{request.value} is above the limit of {limit}")


def check_pod_level_resources(pod: Field, model: PodSpec) -> None:
    """The containers' requests count as written: a template gets no defaults from their limits."""
    resources = pod["resources"]
    if model.resources is None:
        return
    if model.os_name == "windows":
        raise resources.error("a Windows pod cannot have resources of its own")
    if resources["claims"].value:
        raise resources["claims"].error("only a container can have claims")
    for name, amount in (*resources["requests"].entries(), *resources["limits"].entries()):
        if name not in (CPU, MEMORY) and not name.startswith(_HUGE_PAGES):
            raise amount.error("a pod can set only cpu, memory and hugepages")
    check_resources(resources)

    requested = peak(model, lambda each: each.resources.requests if each.resources else {})
    pages = {k: v for k, v in peak(model, container_limits).items() if k.startswith(_HUGE_PAGES)}
    for side, totals in (("requests", requested), ("limits", pages)):
        for name, amount in resources[side].entries():
            if parse_quantity(amount.value) < totals.get(name, 0):
                total = format_quantity(totals[name])
                raise amount.error(f"{amount.value} is below the containers' total of {total}")
    for container in pod["containers"]:
        for name, limit in container["resources"]["limits"].entries():
            most = resources["limits"][name].value
            if most is not None and parse_quantity(limit.value) > parse_quantity(most):
                raise limit.error(f"{limit.value} is above the pod's limit of {most}")

"""What the API server demands of a DaemonSet, in the parts that we read, after its defaults.

Only what every supported version refuses is refused. So an empty term, `Gt` with "abc" and an
illegal label value in node affinity all pass, and are reported later as matching no node.
"""

import re

from webhook.common.errors import did_you_mean
from webhook.inputs.files.document import Document
from webhook.inputs.files.validation import described, validated
from webhook.inputs.manifests.field import Field
from webhook.kube.affinity import NODE_NAME_FIELD, PREFERRED_KEY, REQUIRED_KEY
from webhook.kube.daemonset import DaemonSet
from webhook.kube.labels import LabelSelector, as_int64
from webhook.kube.pod import PodSpec
from webhook.kube.quantity import format_quantity, parse_quantity
from webhook.kube.requests import (
    COMPUTE_RESOURCES,
    CPU,
    HUGE_PAGES_PREFIX,
    MEMORY,
    container_limits,
    is_extended,
    peak,
)
from webhook.kube.taints import EFFECTS, NO_EXECUTE

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def accepted_daemon_set(stored: Document) -> DaemonSet:
    """Its shape has been checked, and its defaults filled in."""
    daemon_set = Field(stored.value, stored)
    metadata, spec = daemon_set["metadata"], daemon_set["spec"]
    metadata["name"].required().dns_subdomain()
    metadata["namespace"].dns_label()
    metadata["labels"].labels()
    template = spec["template"].required()
    template["metadata"]["labels"].labels()
    _check_selector(spec["selector"].required(), template["metadata"]["labels"])
    _check_strategy(spec["updateStrategy"])
    _check_pod(template["spec"].required())
    model = validated(DaemonSet, stored)
    _check_pod_level_resources(template["spec"], model.pod)
    return model


def _check_selector(selector: Field, labels: Field) -> None:
    if not selector.value:
        raise selector.error("must not be empty; name the template's labels under matchLabels")
    _check_label_selector(selector)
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
    pod["nodeName"].dns_subdomain()
    pod["nodeSelector"].labels()
    _check_node_affinity(pod["affinity"]["nodeAffinity"])
    _check_pod_affinity(pod["affinity"]["podAffinity"])
    _check_pod_affinity(pod["affinity"]["podAntiAffinity"])
    for toleration in pod["tolerations"]:
        _check_toleration(toleration)
    for constraint in pod["topologySpreadConstraints"]:
        _check_spread(constraint)
    names = set()
    for container in (*pod["containers"].required(), *pod["initContainers"]):
        name = container["name"].required()
        name.dns_label()
        if name.value in names:
            raise name.error(f"another container is called {name.value} too")
        names.add(name.value)
        container["image"].required()
        _check_resources(container["resources"])
        for port in container["ports"]:
            port["containerPort"].required().between(1, 65535)
            port["hostPort"].between(1, 65535)
            port["protocol"].one_of(["TCP", "UDP", "SCTP"])
    for container in pod["containers"] if pod["hostNetwork"].value else ():
        for port in container["ports"]:
            if port["hostPort"].value not in (None, port["containerPort"].value):
                raise port["hostPort"].error("must equal containerPort when hostNetwork is true")


def _check_label_selector(selector: Field) -> None:
    selector["matchLabels"].labels()
    for requirement in selector["matchExpressions"]:
        _check_requirement(requirement, _SET_OPERATORS)
        for value in requirement["values"]:
            value.label_value()


def _check_requirement(requirement: Field, operators: tuple[str, ...]) -> None:
    requirement["key"].required().label_key()
    requirement["operator"].required().one_of(operators)
    operator, values = requirement["operator"].value, requirement["values"]
    if operator in ("In", "NotIn") and not values.value:
        raise values.error(f"{operator} needs at least one value")
    if operator in ("Exists", "DoesNotExist") and values.value:
        raise values.error(f"{operator} takes no values")
    if operator in ("Gt", "Lt") and len(values.value or ()) != 1:
        raise values.error(f"{operator} needs exactly one value")


def _check_node_affinity(affinity: Field) -> None:
    if affinity[REQUIRED_KEY].value is not None:
        for term in affinity[REQUIRED_KEY]["nodeSelectorTerms"].required():
            _check_term(term)
    for preferred in affinity[PREFERRED_KEY]:
        preferred["weight"].required().between(1, 100)
        _check_term(preferred["preference"])


def _check_term(term: Field) -> None:
    for requirement in term["matchExpressions"]:
        _check_requirement(requirement, (*_SET_OPERATORS, "Gt", "Lt"))
    for requirement in term["matchFields"]:
        requirement["key"].required().one_of([NODE_NAME_FIELD])
        requirement["operator"].required().one_of(["In", "NotIn"])
        names = list(requirement["values"])
        if len(names) != 1:
            raise requirement["values"].error("matchFields takes exactly one value")
        names[0].dns_subdomain()


def _check_pod_affinity(affinity: Field) -> None:
    terms = list(affinity[REQUIRED_KEY])
    for preferred in affinity[PREFERRED_KEY]:
        preferred["weight"].required().between(1, 100)
        terms.append(preferred["podAffinityTerm"])
    for term in terms:
        term["topologyKey"].required().label_key()
        _check_label_selector(term["labelSelector"])
        _check_label_selector(term["namespaceSelector"])


def _check_toleration(toleration: Field) -> None:
    key, operator, value = toleration["key"], toleration["operator"], toleration["value"]
    key.label_key()
    toleration["effect"].one_of(EFFECTS)
    # From 1.35 a feature gate allows Gt and Lt, and a file does not say whether it is on.
    if operator.value not in ("Gt", "Lt") or as_int64(value.value or "") is None:
        operator.one_of(["Equal", "Exists"])
        value.label_value()
    if key.value is None and operator.value != "Exists":
        raise toleration.error("a toleration with no key needs `operator: Exists`")
    if operator.value == "Exists" and value.value is not None:
        raise value.error("Exists takes no value; remove it, or write `operator: Equal`")
    seconds = toleration["tolerationSeconds"]
    if seconds.value is not None and toleration["effect"].value != NO_EXECUTE:
        raise seconds.error(f"only allowed with `effect: {NO_EXECUTE}`")


def _check_spread(constraint: Field) -> None:
    constraint["topologyKey"].required()
    constraint["maxSkew"].required().between(1, 2**31 - 1)
    constraint["minDomains"].between(1, 2**31 - 1)
    constraint["whenUnsatisfiable"].required().one_of(["DoNotSchedule", "ScheduleAnyway"])
    constraint["nodeAffinityPolicy"].one_of(["Honor", "Ignore"])
    constraint["nodeTaintsPolicy"].one_of(["Honor", "Ignore"])
    _check_label_selector(constraint["labelSelector"])


def _check_resources(resources: Field) -> None:
    for name, amount in (*resources["requests"].entries(), *resources["limits"].entries()):
        if (
            "/" not in name
            and not name.startswith(HUGE_PAGES_PREFIX)
            and name not in COMPUTE_RESOURCES
        ):
            hint = did_you_mean(name, COMPUTE_RESOURCES) or ", as in example.com/gpu"
            raise amount.error(f"not a standard resource, and others need a prefix{hint}")
        if parse_quantity(amount.value) < 0:
            raise amount.error("must not be negative")
        if is_extended(name) and parse_quantity(amount.value) % 1000:
            raise amount.error("must be a whole number")
    for name, request in resources["requests"].entries():
        limit = resources["limits"][name].value
        excess = None if limit is None else parse_quantity(request.value) - parse_quantity(limit)
        if excess != 0 and (is_extended(name) or name.startswith(HUGE_PAGES_PREFIX)):
            raise request.error("this resource cannot be overcommitted, so it needs an equal limit")
        if excess is not None and excess > 0:
            raise request.error(f"{request.value} is above the limit of {limit}")


def _check_pod_level_resources(pod: Field, model: PodSpec) -> None:
    """The containers' requests count as written: a template gets no defaults from their limits."""
    resources = pod["resources"]
    if model.resources is None:
        return
    if model.os_name == "windows":
        raise resources.error("a Windows pod cannot have resources of its own")
    if resources["claims"].value:
        raise resources["claims"].error("only a container can have claims")
    for name, amount in (*resources["requests"].entries(), *resources["limits"].entries()):
        if name not in (CPU, MEMORY) and not name.startswith(HUGE_PAGES_PREFIX):
            raise amount.error("a pod can set only cpu, memory and hugepages")
    _check_resources(resources)

    requested = peak(model, lambda part: part.resources.requests if part.resources else {})
    limited = peak(model, container_limits)
    pages = {name: total for name, total in limited.items() if name.startswith(HUGE_PAGES_PREFIX)}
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

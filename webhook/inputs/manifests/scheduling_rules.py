"""What the API server demands of selectors, affinities and tolerations.

Only what every supported version refuses is refused. So an empty term, `Gt` with "abc" and an
illegal label value in node affinity all pass, and are reported later as matching no node.
"""

from webhook.inputs.manifests.field import Field
from webhook.kube.affinity import NODE_NAME_FIELD, PREFERRED_KEY, REQUIRED_KEY
from webhook.kube.labels import as_int64
from webhook.kube.taints import EFFECTS, NO_EXECUTE

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def check_scheduling(pod: Field) -> None:
    pod["nodeName"].dns_subdomain()
    pod["nodeSelector"].labels()
    _check_node_affinity(pod["affinity"]["nodeAffinity"])
    _check_pod_affinity(pod["affinity"]["podAffinity"])
    _check_pod_affinity(pod["affinity"]["podAntiAffinity"])
    for toleration in pod["tolerations"]:
        _check_toleration(toleration)
    for constraint in pod["topologySpreadConstraints"]:
        _check_spread(constraint)


def check_label_selector(selector: Field) -> None:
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
        check_label_selector(term["labelSelector"])
        check_label_selector(term["namespaceSelector"])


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
    check_label_selector(constraint["labelSelector"])

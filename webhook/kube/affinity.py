"""Node affinity, pod affinity and topology spread, as a pod template states them."""

from webhook.kube.labels import LabelSelector, Requirement
from webhook.kube.model import KubeModel

NODE_NAME_FIELD = "metadata.name"
REQUIRED_KEY = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED_KEY = "preferredDuringSchedulingIgnoredDuringExecution"


class NodeSelectorTerm(KubeModel):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def __str__(self) -> str:
        requirements = self.requirements
        more = f" and {len(requirements) - 3} more" if len(requirements) > 3 else ""
        return " and ".join(map(str, requirements[:3])) + more if requirements else "{}"

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return self.match_expressions + self.match_fields

    def flaw(self) -> str | None:
        """Why Kubernetes cannot parse this term, which then matches no node."""
        for requirement in self.match_expressions:
            if flaw := requirement.flaw():
                return f"{requirement}: {flaw}"
        for requirement in self.match_fields:
            if requirement.operator not in ("In", "NotIn") or len(requirement.values) != 1:
                return f"{requirement}: a field takes In or NotIn with one value"
        return None


class NodeSelector(KubeModel):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class PreferredTerm(KubeModel):
    preference: NodeSelectorTerm | None = None


class NodeAffinity(KubeModel):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[PreferredTerm, ...] = ()


class PodAffinityTerm(KubeModel):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PreferredPodTerm(KubeModel):
    pod_affinity_term: PodAffinityTerm | None = None


class PodAffinity(KubeModel):
    required_during_scheduling_ignored_during_execution: tuple[PodAffinityTerm, ...] = ()
    preferred_during_scheduling_ignored_during_execution: tuple[PreferredPodTerm, ...] = ()

    @property
    def all_terms(self) -> list[PodAffinityTerm]:
        preferred = self.preferred_during_scheduling_ignored_during_execution
        terms = filter(None, (weighted.pod_affinity_term for weighted in preferred))
        return [*self.required_during_scheduling_ignored_during_execution, *terms]


class Affinity(KubeModel):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(KubeModel):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: int | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()

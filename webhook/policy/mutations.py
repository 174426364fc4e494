"""What the cluster's mutating webhooks add to a template, for commands that read manifests."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webhook.inputs.manifests.manifest import Manifest
from webhook.kube.pod import PodSpec
from webhook.kube.revision import Revision
from webhook.kube.tolerations import Toleration
from webhook.policy.document import MutationDocument


class Mutation(NamedTuple):
    """Applying it twice is the same as applying it once."""

    tolerations: Sequence[Toleration]
    node_selector: Mapping[str, str]
    priority_class_name: str

    @classmethod
    def of(cls, entries: Sequence[MutationDocument]) -> "Mutation":
        """One after another, so that the later wins."""
        tolerations = [Toleration(**dict(item)) for entry in entries for item in entry.tolerations]
        classes = [entry.priority_class_name for entry in entries if entry.priority_class_name]
        return cls(
            tuple(dict.fromkeys(tolerations)),
            {key: value for entry in entries for key, value in entry.node_selector.items()},
            classes[-1] if classes else "",
        )

    def applied_to(self, pod: PodSpec) -> PodSpec:
        fields = {
            "tolerations": (*pod.tolerations, *self._missing_in(pod)),
            "node_selector": {**pod.node_selector, **self.node_selector},
            "priority_class_name": self.priority_class_name or pod.priority_class_name,
        }
        return pod.model_copy(update=fields)

    def removed_from(self, pod: PodSpec, written: PodSpec) -> PodSpec:
        """What to write in place of `written`, so that it is mutated into `pod`."""
        added = self._missing_in(written)
        selector = {
            key: written.node_selector[key] if key in self.node_selector else value
            for key, value in pod.node_selector.items()
            if key not in self.node_selector or key in written.node_selector
        }
        fields = {
            "tolerations": tuple(
                toleration for toleration in pod.tolerations if toleration not in added
            ),
            "node_selector": selector,
            "priority_class_name": (
                written if self.priority_class_name else pod
            ).priority_class_name,
        }
        return pod.model_copy(update=fields)

    def mutated(self, manifest: Manifest) -> Manifest:
        """With the digests that the stored object would have, so that it is seen as unchanged."""
        pod, template = self.applied_to(manifest.daemon_set.pod), manifest.spec["template"]
        added = [toleration.written() for toleration in self._missing_in(manifest.daemon_set.pod)]
        fields = {
            "tolerations": template["spec"].get("tolerations", []) + added,
            "nodeSelector": pod.node_selector,
            "priorityClassName": pod.priority_class_name,
        }
        raw_pod = template["spec"] | {key: value for key, value in fields.items() if value}
        spec = manifest.spec | {"template": template | {"spec": raw_pod}}
        daemon_set = manifest.daemon_set.model_copy(update={"pod": pod})
        return Manifest(daemon_set, manifest.document, Revision.of(spec), spec)

    def _missing_in(self, pod: PodSpec) -> list[Toleration]:
        # An operator that is left out means Equal.
        present = {_normal(toleration) for toleration in pod.tolerations}
        return [toleration for toleration in self.tolerations if _normal(toleration) not in present]


def _normal(toleration: Toleration) -> Toleration:
    return toleration.model_copy(update={"operator": toleration.operator or "Equal"})

"""What is to be judged: two states of a cluster, and what is asked of single DaemonSets."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from webhook.inputs.manifests.manifest import Manifest
from webhook.kube import kinds
from webhook.kube.daemonset import DaemonSet
from webhook.kube.defaults import stored_spec
from webhook.kube.kinds import Kind
from webhook.kube.pod import PLACEMENT_PATHS, PodSpec
from webhook.kube.raw import Json, field_at
from webhook.kube.revision import Revision, altered_annotations
from webhook.placement.cluster import Cluster
from webhook.policy.mutations import Mutation


class Requester(NamedTuple):
    username: str
    groups: Sequence[str] = ()
    # False for the user that `check` is told to assume.
    is_real: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class DaemonSetChange:
    """A create, update or deletion of one DaemonSet."""

    # The new version or, in a deletion, the one that goes.
    daemon_set: DaemonSet
    # None for a create and a deletion.
    old: DaemonSet | None = None
    deleted: bool = False
    # A create under the name of `old`, which was deleted before.
    replaces: bool = False
    # That deletion was a while ago, so this is no forced replace.
    restores: bool = False
    # It is the cluster's own, and nobody writes it: only what is around it may change.
    installed: bool = False
    requester: Requester | None = None
    # Found by comparing the raw objects, since the models leave most fields out.
    spec_changed: bool = True
    template_changed: bool = True
    # The new and the old spec, to recognise a rollback by. None when a fix is being tried.
    specs: "tuple[Revision | StoredSpec, Revision | StoredSpec] | None" = None

    # The rest is only for a change that was read from files.
    manifest: Manifest | None = None
    # What a mutating webhook will add to the manifest. `daemon_set` has it already.
    mutation: Mutation | None = None
    # `old` is the cluster's own object, and no earlier manifest.
    old_is_live: bool = False

    @classmethod
    def audited(cls, installed: DaemonSet) -> "DaemonSetChange":
        """As if it were new, so that nothing is waived for being old."""
        return cls(daemon_set=installed, installed=True)

    @classmethod
    def untouched(cls, installed: DaemonSet) -> "DaemonSetChange":
        return cls(
            daemon_set=installed,
            old=installed,
            installed=True,
            spec_changed=False,
            template_changed=False,
        )

    @property
    def written_pod(self) -> PodSpec:
        """The pod spec before any mutation, which is what a fix changes."""
        return (self.manifest or self).daemon_set.pod

    def altered_annotations(self, cluster: Cluster) -> Collection[str]:
        """The DaemonSet's own that it is known to set or alter. A snapshot has no old ones."""
        if self.old_is_live or self.installed:
            return ()
        old = self.old.annotation_digests if self.old else {}
        if self.deleted and (revisions := cluster.revisions_of(self.daemon_set.uid)):
            # A deletion alters none, so those count that were set since the last rollout.
            old = revisions[-1].annotation_digests
        return altered_annotations(self.daemon_set.annotation_digests, old)

    @property
    def on_admission(self) -> bool:
        return self.requester is not None and self.requester.is_real

    @property
    def is_terminating(self) -> bool:
        return bool(self.daemon_set.deletion_timestamp)

    @property
    def moves_pods(self) -> bool:
        """Whether it creates the DaemonSet, or touches a field that chooses nodes."""
        if self.old is None:
            return True
        new, old = self.daemon_set.pod, self.old.pod
        return self.spec_changed and new.placement_fields() != old.placement_fields()


@dataclass(frozen=True, kw_only=True, eq=False)
class Change:
    """A review has one cluster on both sides, as its request is all that changes."""

    # None for an audit, which judges every DaemonSet as new.
    before: Cluster | None
    after: Cluster
    # The installed DaemonSets that the change affects are judged without being listed here.
    daemon_sets: Sequence[DaemonSetChange] = ()


class Alteration(NamedTuple):
    """An object other than a DaemonSet or a node that differs between two states of a cluster."""

    kind: Kind
    namespace: str
    name: str
    verb: Literal["adds", "alters", "removes"]

    def concerns(self, daemon_set: DaemonSet) -> bool:
        if self.kind is kinds.NAMESPACE:
            return self.name == daemon_set.namespace
        if self.kind is kinds.RUNTIME_CLASS:
            return self.name == daemon_set.pod.runtime_class_name
        if self.kind is kinds.SERVICE_ACCOUNT and self.name != daemon_set.pod.service_account_name:
            return False
        return self.namespace in ("", daemon_set.namespace)


def alterations(before: Cluster, after: Cluster) -> Iterator[Alteration]:
    for kind in kinds.ALL:
        if kind.companion and before.of(kind) is not after.of(kind):
            old, new = before.objects(kind), after.objects(kind)
            for key in sorted(old.keys() | new.keys()):
                if key not in new:
                    yield Alteration(kind, *key, "removes")
                elif new[key] != old.get(key):
                    yield Alteration(kind, *key, "alters" if key in old else "adds")


class RawChange(NamedTuple):
    """The objects as they were given, which may not fit our models."""

    new: object
    old: object

    @property
    def is_terminating(self) -> bool:
        return bool(field_at(self.new, "metadata", "deletionTimestamp"))

    @property
    def moves_pods(self) -> bool:
        new, old = (field_at(raw, "spec", "template", "spec") for raw in self)
        return old is None or any(
            field_at(new, *at) != field_at(old, *at) for at in PLACEMENT_PATHS
        )


class StoredSpec(NamedTuple):
    """A spec as the API server sent it. Comparing two is far quicker than making Revisions."""

    raw: Json

    @property
    def template(self) -> str:
        return Revision.of(stored_spec({"template": self.raw["template"]})).template

    def changes_spec_of(self, old: "StoredSpec") -> bool:
        return self.raw != old.raw

    def changes_template_of(self, old: "StoredSpec") -> bool:
        return bool(self.raw["template"] != old.raw["template"])


Spec = TypeVar("Spec", Revision, StoredSpec)


def update_of(
    new: tuple[DaemonSet, Spec], old: tuple[DaemonSet, Spec], requester: Requester | None
) -> DaemonSetChange:
    (daemon_set, spec), (old_daemon_set, old_spec) = new, old
    template_changed = spec.changes_template_of(old_spec)
    return DaemonSetChange(
        daemon_set=daemon_set,
        old=old_daemon_set,
        requester=requester,
        spec_changed=template_changed or spec.changes_spec_of(old_spec),
        template_changed=template_changed,
        specs=(spec, old_spec),
    )

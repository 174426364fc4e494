"""What is being asked for, and by whom. Every entry point builds it with `change_of`."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeVar

from webhook.kube.daemonset import DaemonSet
from webhook.kube.defaults import stored_spec
from webhook.kube.pod import PLACEMENT_PATHS
from webhook.kube.raw import Json, field_at
from webhook.kube.revision import Revision
from webhook.placement.cluster import Cluster
from webhook.policy.mutations import Mutation


class Requester(NamedTuple):
    username: str
    groups: Sequence[str] = ()
    # False for the user that `check` is told to assume.
    is_real: bool = True


class Change(NamedTuple):
    daemon_set: DaemonSet
    # None for a create.
    old: DaemonSet | None = None
    # Found by comparing the raw objects, since the models leave most fields out.
    spec_changed: bool = True
    template_changed: bool = True
    requester: Requester | None = None
    # The new and the old spec, to recognise a rollback by. None when a fix is being tried.
    specs: "tuple[Revision | StoredSpec, Revision | StoredSpec] | None" = None
    # A create under the name of `old`, which was deleted a moment ago.
    replaces: bool = False
    # For a manifest: `old` is the cluster's own object, and what a webhook will add to the new one.
    old_is_live: bool = False
    mutation: Mutation | None = None
    # The DaemonSet's own annotations that are known to be set or altered.
    altered_annotations: Collection[str] = ()
    # For a manifest that comes with new or altered pools: the cluster with the old ones.
    old_cluster: Cluster | None = None

    @property
    def on_admission(self) -> bool:
        return self.requester is not None and self.requester.is_real

    @property
    def is_deletion(self) -> bool:
        return bool(self.daemon_set.deletion_timestamp)

    @property
    def moves_pods(self) -> bool:
        """Whether it creates the DaemonSet, or touches a field that chooses nodes."""
        if self.old is None:
            return True
        new, old = self.daemon_set.pod, self.old.pod
        return self.spec_changed and new.placement_fields() != old.placement_fields()


class RawChange(NamedTuple):
    """The objects as they were given, which may not fit our models."""

    new: object
    old: object

    @property
    def is_deletion(self) -> bool:
        return bool(field_at(self.new, "metadata", "deletionTimestamp"))

    @property
    def altered_annotations(self) -> list[str]:
        new, old = (field_at(raw, "metadata", "annotations") for raw in self)
        if not isinstance(new, dict):
            return []
        return [key for key, value in new.items() if value and value != field_at(old, key)]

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


def change_of(
    new: tuple[DaemonSet, Spec],
    old: tuple[DaemonSet, Spec] | None = None,
    requester: Requester | None = None,
    *,
    raw: RawChange | None = None,
    replaced: DaemonSet | None = None,
) -> Change:
    """`replaced` is the last DaemonSet of that name, if this creates it again."""
    altered = raw.altered_annotations if raw else ()
    if old is None:
        replaces = replaced is not None
        return Change(
            new[0], replaced, requester=requester, replaces=replaces, altered_annotations=altered
        )
    template_changed = new[1].changes_template_of(old[1])
    spec_changed = template_changed or new[1].changes_spec_of(old[1])
    facts = spec_changed, template_changed, requester, (new[1], old[1])
    return Change(new[0], old[0], *facts, altered_annotations=altered)

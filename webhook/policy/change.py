"""What is being asked for, and by whom. Every entry point builds it with `change_of`."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from webhook.kube.daemonset import DaemonSet
from webhook.kube.defaults import stored_spec
from webhook.kube.pod import PLACEMENT_PATHS
from webhook.kube.raw import Json, field_at
from webhook.kube.revision import Revision
from webhook.policy.mutations import Mutation


class Requester(NamedTuple):
    username: str
    groups: Sequence[str] = ()


class Change(NamedTuple):
    daemon_set: DaemonSet
    # None for a create.
    old: DaemonSet | None = None
    # Of the whole raw objects: the models hold too little to tell.
    spec_changed: bool = True
    template_changed: bool = True
    # None anywhere but on admission.
    requester: Requester | None = None
    # The new and the old one, to find among the revisions. None for a pod spec that a fix tries.
    specs: "tuple[Revision | StoredSpec, Revision | StoredSpec] | None" = None
    # A create under the name of `old`, which was deleted a moment ago.
    replaces: bool = False
    # For a manifest: `old` is the cluster's own object, and what a webhook will add to the new one.
    old_is_live: bool = False
    mutation: Mutation | None = None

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
    """The same two facts, for objects that could not be modelled."""

    new: object
    old: object

    @property
    def is_deletion(self) -> bool:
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


def change_of(
    new: tuple[DaemonSet, Spec],
    old: tuple[DaemonSet, Spec] | None = None,
    requester: Requester | None = None,
    replaced: DaemonSet | None = None,
) -> Change:
    """`replaced` is the last DaemonSet of that name, if this creates it again."""
    if old is None:
        return Change(new[0], replaced, requester=requester, replaces=replaced is not None)
    template_changed = new[1].changes_template_of(old[1])
    spec_changed = template_changed or new[1].changes_spec_of(old[1])
    return Change(new[0], old[0], spec_changed, template_changed, requester, (new[1], old[1]))

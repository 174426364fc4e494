"""`spec.selector` is immutable. The API server refuses a change before any webhook hears of it."""

from collections.abc import Iterator

from webhook.common.errors import InputError
from webhook.common.flow_yaml import flow_yaml
from webhook.common.text import shortened
from webhook.inputs.manifests.reading import Manifest
from webhook.kube import kinds
from webhook.kube.daemonset import SELECTOR_FIELD
from webhook.kube.labels import LabelSelector
from webhook.placement.cluster import Cluster
from webhook.placement.notes import Note
from webhook.policy.change import Change


def changes_selector(change: Change) -> bool:
    new, old = change.daemon_set, change.old
    if old is None:
        return False
    if old.selector:
        return new.selector != old.selector
    # An older snapshot lacks it. Whatever it was, it matched the old template's labels.
    return bool(old.pod_labels) and not LabelSelector.model_validate(new.selector).matches(
        old.pod_labels
    )


def selector_error(manifest: Manifest, change: Change) -> InputError:
    before = change.old and change.old.selector
    was = shortened(flow_yaml(before), 200) if before else "it"
    return manifest.document.error(
        f"immutable, so the API server refuses this update of {change.daemon_set}; "
        f"restore {was}, or pass --force if the DaemonSet will be deleted and created again",
        "spec",
        "selector",
    )


def as_replacement(change: Change) -> Change:
    return change._replace(spec_changed=True, template_changed=True, specs=None, replaces=True)


def selector_notes(change: Change, cluster: Cluster) -> Iterator[Note]:
    unknown = change.old_is_live and not cluster.knows(kinds.DAEMON_SET, SELECTOR_FIELD)
    if unknown and change.spec_changed and not change.replaces:
        yield Note(
            "not-evaluated",
            f"{change.daemon_set}: not evaluated: whether spec.selector changes; "
            "the snapshot is too old to have it",
        )

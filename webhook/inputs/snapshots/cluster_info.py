"""What `kubectl cluster-info dump` writes: all nodes, and the lists of some namespaces."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from webhook.common.errors import InputError, Location
from webhook.kube import kinds

# Of the kinds that we read, these are dumped one namespace at a time.
BY_NAMESPACE = frozenset((kinds.DAEMON_SET, kinds.EVENT, kinds.POD))

# Every cluster has these. Nobody asks for the last two by name, so they show --all-namespaces.
_BUILT_IN_NAMESPACES = frozenset(("default", "kube-system", "kube-node-lease", "kube-public"))


class Dump(NamedTuple):
    files: list[str]
    has_all_namespaces: bool


def dump_in(folder: str) -> Dump:
    """The files that concern us in the folder of `--output-directory`."""
    root = Path(folder)
    try:
        nodes = _lists(root, kinds.NODE.plural)
        namespaces = [path for path in sorted(root.iterdir()) if path.is_dir()]
        daemon_sets, events, pods = (
            [file for namespace in namespaces for file in _lists(namespace, plural)]
            for plural in ("daemonsets", "events", "pods")
        )
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Location(error.filename)) from None
    if not nodes:
        raise InputError(
            "this is a folder, and a file is needed; the folder of "
            "`kubectl cluster-info dump --output-directory` will do, but it has a nodes.json",
            Location(folder),
        )
    # A namespace's events are written first and its pods last, so this shows an interruption.
    finished = {file.parent.name for file in pods}
    begun = {file.parent.name for file in events}
    is_whole = finished >= _BUILT_IN_NAMESPACES | begun
    files = [*nodes, *daemon_sets, *events, *(pods if is_whole else ())]
    return Dump(list(map(str, files)), is_whole)


def is_stream(list_kinds: Collection[str]) -> bool:
    """Whether a file with these lists is a dump's standard output, with no logs in it."""
    return "EventList" in list_kinds and "ReplicationControllerList" in list_kinds


def _lists(folder: Path, plural: str) -> list[Path]:
    files = (folder / f"{plural}{suffix}" for suffix in (".json", ".yaml"))
    return [file for file in files if file.is_file()]

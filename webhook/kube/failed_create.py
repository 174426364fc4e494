"""The Event that the DaemonSet controller records when the API server refuses a pod."""

from collections import defaultdict
from collections.abc import Mapping

from webhook.kube.model import at
from webhook.kube.objects import NamedObject

_KIND, _REASON = "DaemonSet", "FailedCreate"
FAILED_CREATES = f"involvedObject.kind={_KIND},reason={_REASON}"


class Event(NamedObject):
    namespace: str = at("metadata", "namespace", default="default")
    object_kind: str = at("involvedObject", "kind", default="")
    object_name: str = at("involvedObject", "name", default="")
    object_uid: str = at("involvedObject", "uid", default="")
    reason: str = ""
    message: str = ""
    last_timestamp: str = ""

    @property
    def refusal(self) -> str:
        """The API server's words, without what the controller puts before them."""
        message = self.message.removeprefix("(combined from similar events): ")
        return message.removeprefix("Error creating: ")


def by_daemon_set(events: Mapping[tuple[str, str], Event]) -> dict[tuple[str, str], list[Event]]:
    """Oldest first. A dump also has other Events, which are dropped here."""
    groups = defaultdict(list)
    for event in sorted(events.values(), key=lambda event: (event.last_timestamp, event.name)):
        if (event.object_kind, event.reason) == (_KIND, _REASON):
            groups[event.namespace, event.object_name].append(event)
    return dict(groups)

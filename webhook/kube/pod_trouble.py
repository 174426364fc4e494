"""The kubelet's reasons why a pod is not Ready. Its messages may quote secrets: none is read."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from webhook.kube.raw import Json, field_at

# Some runtimes put a whole error in place of the one word.
_ONE_WORD = re.compile(r"[\w./-]{1,63}", re.ASCII)
_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")


class Trouble(NamedTuple):
    # Empty if the reason is the whole pod's, as `Evicted` is.
    container: str
    is_init: bool = False
    # `waiting`, `running` or `terminated`.
    state: str = ""
    # Why it waits.
    reason: str = ""
    # Of its present end if it has terminated, and otherwise of the last one.
    exit_code: int | None = None
    exit_reason: str = ""

    def __str__(self) -> str:
        if not self.container:
            return f"the pod has ended: {self.reason}"
        container = f"{'init ' if self.is_init else ''}container {self.container}"
        code = f"code {self.exit_code}" + (f" ({self.exit_reason})" if self.exit_reason else "")
        if self.state == "terminated":
            return f"{container} exited with {code}"
        last = "" if self.exit_code is None else f", last exit {code}"
        if self.state == "waiting":
            return f"{self.reason or 'waiting'} in {container}{last}"
        return f"{container} is running but not ready{last}"

    def as_status(self) -> Json:
        """The fields of a pod's status from which `trouble_in` reads this again."""
        if not self.container:
            return {"reason": self.reason}
        ended = {"terminated": {"exitCode": self.exit_code, "reason": self.exit_reason}}
        status: Json = {"name": self.container, "state": ended}
        if self.state != "terminated":
            status["state"] = {self.state: {"reason": self.reason} if self.reason else {}}
            status |= {} if self.exit_code is None else {"lastState": ended}
        return {"initContainerStatuses" if self.is_init else "containerStatuses": [status]}


def trouble_in(status: Json, init: Sequence[Json], main: Sequence[Json]) -> Trouble | None:
    """Given a pod's status and its containers'. The container that holds up the others is named."""
    if status.get("phase") == "Failed" and (reason := _word(status.get("reason"))):
        return Trouble("", reason=reason)
    troubles = [
        trouble
        for statuses, is_init in ((init, True), (main, False))
        for container in statuses
        if not container.get("ready") and (trouble := _of_container(container, is_init))
    ]
    return min(troubles, key=_vagueness, default=None)


def _of_container(container: Json, is_init: bool) -> Trouble | None:
    states = ("waiting", "terminated", "running")
    state = next((name for name in states if field_at(container, "state", name) is not None), "")
    ended = field_at(container, "state" if state == "terminated" else "lastState", "terminated")
    code = field_at(ended, "exitCode")
    code = code if isinstance(code, int) else None
    if not state or (state == "terminated" and (code is None or (is_init and code == 0))):
        return None
    return Trouble(
        _word(container.get("name")) or "unnamed",
        is_init,
        state,
        reason=_word(field_at(container, "state", "waiting", "reason")),
        exit_code=code,
        exit_reason="" if code is None else _word(field_at(ended, "reason")),
    )


def _vagueness(trouble: Trouble) -> tuple[bool, bool]:
    return trouble.reason in _ON_ITS_WAY, trouble.state == "running"


def _word(text: object) -> str:
    return text if isinstance(text, str) and _ONE_WORD.fullmatch(text) else ""

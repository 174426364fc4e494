from collections.abc import Iterator
from functools import partial
from typing import Annotated

from pydantic import Field

from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, edits
from webhook.checks.sdk.parameters import NonEmpty, ObjectName
from webhook.common.text import some_of
from webhook.kube.pod import PodSpec


class RequiredPriorityClass(Check):
    """The pods must have a priority class.

    Without one, a daemon pod cannot preempt its way onto a full node, and one Pending pod stalls a
    whole rollout. The fix is the first class of `oneOf` that breaks no other rule.

    Example:
        rule: {oneOf: [system-node-critical]}
        nodes:
          web-1: {}
        fires: {}
        passes:
          priorityClassName: system-node-critical
    """

    one_of: Annotated[tuple[ObjectName, ...], NonEmpty] = Field(
        (), description="The classes to choose from. Without it, any class will do."
    )

    def findings(self, context: Context) -> Iterator[Finding]:
        name = context.daemon_set.pod.priority_class_name
        if name in self.one_of or (name and not self.one_of):
            return
        has = f"has the priority class {name}" if name else "has no priority class"
        wanted = f"; it needs one of {some_of(self.one_of, limit=5)}" if self.one_of else ""
        why = "a pod of low priority stays Pending on a full node, and stalls the rollout"
        yield Finding(
            "priority-class",
            f"{context.daemon_set} {has}{wanted}",
            items=frozenset([name]),
            details=lambda: [] if name else [Detail(why)],
            remedies=partial(self._remedies, context),
            path=(*POD_SPEC, "priorityClassName"),
        )

    def _remedies(self, context: Context) -> Iterator[PodSpec]:
        # With no list to go by, the choice of a priority is not ours to make.
        return (edits.changed(context.daemon_set.pod, priority_class_name=n) for n in self.one_of)

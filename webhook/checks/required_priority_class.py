from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from pydantic import Field

from webhook.checks.sdk import POD_SPEC, Check, Context, Detail, Finding, NoFixError, edits
from webhook.checks.sdk.parameters import NonEmpty, ObjectName
from webhook.common.text import some_of
from webhook.kube.objects import SYSTEM_NAMESPACE
from webhook.kube.pod import PodSpec

_NODE_CRITICAL = "system-node-critical"


class RequiredPriorityClass(Check):
    """The pods must have a priority class.

    Without one, a pod cannot preempt others on a full node. The fix takes the first of `oneOf`, or
    else the namespace's usual class.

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
        for name in self.one_of or _usual_classes(context):
            yield edits.changed(context.daemon_set.pod, priority_class_name=name)
        own = sorted(
            name for name in context.cluster.priority_classes if not name.startswith("system-")
        )
        raise NoFixError(
            "its priority is your choice; set spec.template.spec.priorityClassName to "
            + (f"one of {some_of(own)}, or to " if own else "a class of your own, or to ")
            + f"{_NODE_CRITICAL} if no node works without it"
        )


def _usual_classes(context: Context) -> list[str]:
    namespace = context.daemon_set.namespace
    if namespace == SYSTEM_NAMESPACE:
        return [_NODE_CRITICAL]
    counts = Counter(
        neighbour.pod.priority_class_name
        for neighbour in context.cluster.daemon_sets.values()
        if neighbour.namespace == namespace and neighbour.pod.priority_class_name
    )
    return sorted(counts, key=lambda name: (-counts[name], name))[:1]

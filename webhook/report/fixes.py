"""A fix as YAML to paste, and as a JSON Patch."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from webhook.common.flow_yaml import flow_yaml
from webhook.kube.affinity import REQUIRED_KEY, NodeSelectorTerm
from webhook.kube.pod import PodSpec
from webhook.kube.tolerations import Toleration
from webhook.results.verdict import Fix

Operation = dict[str, Any]

_POINTER = "/spec/template/spec"
_FIELD = "spec.template.spec"


class _Step(NamedTuple):
    instruction: str
    yaml: list[str]
    # Lazy, since a denial needs only the text.
    operations: Callable[[], list[Operation]]


def fix_lines(fix: Fix | None) -> list[str]:
    if fix is None:
        return []
    label = "fix"
    if fix.left:
        label += f" (leaves {', '.join(fix.left)})"
    lines = []
    for step in _steps(fix):
        lines.append(f"{label}: {step.instruction}")
        lines += [f"  {line}" for line in step.yaml]
        label = "and"
    return lines


def json_patch(fix: Fix) -> list[Operation]:
    """For the DaemonSet as it was written: missing parents are created."""
    return [operation for step in _steps(fix) for operation in step.operations()]


def _steps(fix: Fix) -> Iterator[_Step]:
    before, after = fix.before, fix.after
    if before.node_selector != after.node_selector:
        yield _selector_step(before.node_selector, after.node_selector)
    if before.affinity is not after.affinity and before.required_terms != after.required_terms:
        yield _affinity_step(before, after)
    if before.priority_class_name != after.priority_class_name:
        name = after.priority_class_name
        line = f"priorityClassName: {flow_yaml(name)}"
        yield _Step(f"set in {_FIELD}:", [line], lambda: [_add("priorityClassName", name)])
    if before.tolerations is not after.tolerations and before.tolerations != after.tolerations:
        yield _tolerations_step(before.tolerations, after.tolerations)


def _add(path: str, value: object) -> Operation:
    return {"op": "add", "path": f"{_POINTER}/{path}", "value": value}


def _remove(path: str) -> Operation:
    return {"op": "remove", "path": f"{_POINTER}/{path}"}


def _selector_step(before: dict[str, str], after: dict[str, str]) -> _Step:
    field = f"{_FIELD}.nodeSelector"
    if not after:
        return _Step(f"remove {field}", [], lambda: [_remove("nodeSelector")])
    added = {key: value for key, value in after.items() if before.get(key) != value}
    removed = [key for key in before if key not in after]
    operations = [_remove(f"nodeSelector/{_escaped(key)}") for key in removed]
    operations += [_add(f"nodeSelector/{_escaped(key)}", value) for key, value in added.items()]
    only_adds = before.items() <= after.items()
    return _Step(
        f"add to {field}:" if only_adds else f"replace {field} with:",
        [f"{flow_yaml(k)}: {flow_yaml(v)}" for k, v in (added if only_adds else after).items()],
        lambda: operations if before else [_add("nodeSelector", after)],
    )


def _escaped(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")


def _tolerations_step(before: tuple[Toleration, ...], after: tuple[Toleration, ...]) -> _Step:
    field = f"{_FIELD}.tolerations"
    if not after:
        return _Step(f"remove {field}", [], lambda: [_remove("tolerations")])
    only_adds = after[: len(before)] == before
    shown = after[len(before) :] if only_adds else after

    def operations() -> list[Operation]:
        written = [item.written() for item in shown]
        if only_adds and before:
            return [_add("tolerations/-", item) for item in written]
        return [_add("tolerations", written)]

    instruction = f"add to {field}:" if only_adds else f"replace {field} with:"
    return _Step(instruction, [f"- {item}" for item in shown], operations)


def _affinity_step(before: PodSpec, after: PodSpec) -> _Step:
    field = f"{_FIELD}.affinity.nodeAffinity.{REQUIRED_KEY}"
    if after.required_terms is None:
        return _Step(
            f"remove {field}", [], lambda: [_remove(f"affinity/nodeAffinity/{REQUIRED_KEY}")]
        )
    terms = [
        term.model_dump(by_alias=True, exclude_defaults=True, mode="json")
        for term in after.required_terms
    ]
    value: dict[str, Any] = {"nodeSelectorTerms": terms}
    yaml = ["nodeSelectorTerms:", *_indented(_terms_yaml(after.required_terms))]
    if before.required_terms is not None:
        return _Step(
            f"replace {field} with:",
            yaml,
            lambda: [_add(f"affinity/nodeAffinity/{REQUIRED_KEY}", value)],
        )
    # Wrap it in the parents that the manifest lacks.
    path = ["affinity", "nodeAffinity", REQUIRED_KEY]
    present = 2 if before.node_affinity else 1 if before.affinity else 0
    for key in reversed(path[present + 1 :]):
        value = {key: value}
    for key in reversed(path[present:]):
        yaml = [f"{key}:", *_indented(yaml)]
    parent = ".".join([_FIELD, *path[:present]])
    return _Step(f"add to {parent}:", yaml, lambda: [_add("/".join(path[: present + 1]), value)])


def _terms_yaml(terms: tuple[NodeSelectorTerm, ...]) -> list[str]:
    lines = []
    for term in terms:
        body = []
        for key, requirements in term.model_dump(by_alias=True, exclude_defaults=True).items():
            body += [f"{key}:", *(f"  - {flow_yaml(each)}" for each in requirements)]
        first, *rest = body or ["{}"]
        lines += [f"- {first}", *_indented(rest)]
    return lines


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]

"""A fix as YAML to paste, and as a JSON Patch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from webhook.common.flow_yaml import flow_yaml
from webhook.common.text import printable, some_of
from webhook.kube.affinity import REQUIRED_KEY, NodeSelectorTerm
from webhook.kube.daemonset import LEAVES_ANNOTATION
from webhook.kube.pod import PodSpec
from webhook.kube.tolerations import Toleration
from webhook.results.verdict import Fix, NoFix, SourceFix

Operation = dict[str, Any]

_POINTER = "/spec/template/spec"
_FIELD = "spec.template.spec"
_MOST_REASONS = 3


class _Step(NamedTuple):
    instruction: str
    yaml: list[str]
    # Only a patch reads them, so they may be a generator.
    operations: Iterable[Operation]


def fix_lines(fix: Fix | None, no_fix: Sequence[NoFix] = ()) -> list[str]:
    steps = fix_steps(fix, no_fix)
    return [line for instruction, yaml in steps for line in (instruction, *_indented(yaml))]


def fix_steps(fix: Fix | None, no_fix: Sequence[NoFix]) -> Iterator[tuple[str, list[str]]]:
    """Each instruction with its YAML, and then why there is no fix for the first thing left."""
    if fix:
        label = f"partial fix (does not clear {some_of(fix.left)})" if fix.left else "fix"
        if fix.owner and not fix.sources:
            label += printable(f", for {' '.join(fix.owner)} to make")
        for field, step in _steps(fix):
            source = fix.sources.get(field)
            instruction, yaml, _ = _source_step(source) if source else step
            yield f"{label}: {instruction}", yaml
            label = "and"
    if rules_by_reason := _rules_by_reason(no_fix):
        (reason, rules), *others = rules_by_reason.items()
        label = f"no fix for {some_of(rules)}" if fix or others else "no fix"
        yield printable(f"{label}: {reason}"), []


def no_fix_text(no_fix: Sequence[NoFix]) -> str | None:
    return "\n".join(islice(_rules_by_reason(no_fix), _MOST_REASONS)) or None


def _rules_by_reason(no_fix: Sequence[NoFix]) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for rule, reason, _ in dict.fromkeys(no_fix):
        rules.setdefault(reason, []).append(rule)
    return rules


def json_patch(fix: Fix) -> list[Operation]:
    """For the DaemonSet as it was written: missing parents are created."""
    return [operation for _, step in _steps(fix) for operation in step.operations]


def _steps(fix: Fix) -> Iterator[tuple[str, _Step]]:
    """Each with the name of the field that it changes."""
    before, after = fix.before, fix.after
    if before.node_selector != after.node_selector:
        yield "nodeSelector", _selector_step(before.node_selector, after.node_selector)
    if before.affinity is not after.affinity and before.required_terms != after.required_terms:
        yield "nodeAffinity", _affinity_step(before, after)
    if before.priority_class_name != after.priority_class_name:
        name = after.priority_class_name
        line = f"priorityClassName: {flow_yaml(name)}"
        step = _Step(f"set in {_FIELD}:", [line], [_add("priorityClassName", name)])
        yield "priorityClassName", step
    if before.tolerations is not after.tolerations and before.tolerations != after.tolerations:
        yield "tolerations", _tolerations_step(before.tolerations, after.tolerations)
    if fix.leaves:
        yield "annotations", _leaves_step(fix.leaves, fix.has_annotations)


def _source_step(source: SourceFix) -> _Step:
    value, lines = source.after, [flow_yaml(source.after)]
    if value and isinstance(value, list):
        marks = ("" if entry in (source.before or ()) else "  # new" for entry in value)
        lines = [f"- {flow_yaml(entry)}{mark}" for entry, mark in zip(value, marks, strict=True)]
    elif value and isinstance(value, dict):
        lines = _entry_lines(value)
    return _Step(printable(f"replace {source.key} ({source.location}) with:"), lines, [])


def _leaves_step(leaves: str, has_annotations: bool) -> _Step:
    path, value = "/metadata/annotations", {LEAVES_ANNOTATION: leaves}
    operation: Operation = {"op": "add", "path": path, "value": value}
    if has_annotations:
        operation |= {"path": f"{path}/{_escaped(LEAVES_ANNOTATION)}", "value": leaves}
    return _Step(
        "as that takes its pods off nodes, set under metadata.annotations:",
        [f"{LEAVES_ANNOTATION}: {flow_yaml(leaves)}"],
        [operation],
    )


def _add(path: str, value: object) -> Operation:
    return {"op": "add", "path": f"{_POINTER}/{path}", "value": value}


def _remove(path: str) -> Operation:
    return {"op": "remove", "path": f"{_POINTER}/{path}"}


def _selector_step(before: dict[str, str], after: dict[str, str]) -> _Step:
    field = f"{_FIELD}.nodeSelector"
    if not after:
        return _Step(f"remove {field}", [], [_remove("nodeSelector")])
    added = {key: value for key, value in after.items() if before.get(key) != value}
    removed = [key for key in before if key not in after]
    operations = [_remove(f"nodeSelector/{_escaped(key)}") for key in removed]
    operations += [_add(f"nodeSelector/{_escaped(key)}", value) for key, value in added.items()]
    only_adds = before.items() <= after.items()
    return _Step(
        f"add to {field}:" if only_adds else f"replace {field} with:",
        _entry_lines(added if only_adds else after),
        operations if before else [_add("nodeSelector", after)],
    )


def _escaped(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")


def _tolerations_step(before: tuple[Toleration, ...], after: tuple[Toleration, ...]) -> _Step:
    field = f"{_FIELD}.tolerations"
    if not after:
        return _Step(f"remove {field}", [], [_remove("tolerations")])
    operations = _tolerations_patch(before, after)
    if not before:
        return _Step(f"add to {field}:", [f"- {item}" for item in after], operations)
    # Always the whole list: Helm and kustomize replace a list, and would lose the other entries.
    kept = set(before)
    lines = [f"- {item}" if item in kept else f"- {item}  # new" for item in after]
    return _Step(f"replace {field} with:", lines, operations)


def _tolerations_patch(
    before: tuple[Toleration, ...], after: tuple[Toleration, ...]
) -> Iterator[Operation]:
    if before and after[: len(before)] == before:
        yield from (_add("tolerations/-", item.written()) for item in after[len(before) :])
    else:
        yield _add("tolerations", [item.written() for item in after])


def _affinity_step(before: PodSpec, after: PodSpec) -> _Step:
    path = ["affinity", "nodeAffinity", REQUIRED_KEY]
    field = ".".join([_FIELD, *path])
    if after.required_terms is None:
        return _Step(f"remove {field}", [], [_remove("/".join(path))])
    terms = [
        term.model_dump(by_alias=True, exclude_defaults=True, mode="json")
        for term in after.required_terms
    ]
    value: dict[str, Any] = {"nodeSelectorTerms": terms}
    yaml = ["nodeSelectorTerms:", *_indented(_terms_yaml(after.required_terms))]
    if before.required_terms is not None:
        return _Step(f"replace {field} with:", yaml, [_add("/".join(path), value)])
    # Wrap it in the parents that the manifest lacks.
    present = 2 if before.node_affinity else 1 if before.affinity else 0
    for key in reversed(path[present + 1 :]):
        value = {key: value}
    for key in reversed(path[present:]):
        yaml = [f"{key}:", *_indented(yaml)]
    parent = ".".join([_FIELD, *path[:present]])
    return _Step(f"add to {parent}:", yaml, [_add("/".join(path[: present + 1]), value)])


def _terms_yaml(terms: tuple[NodeSelectorTerm, ...]) -> list[str]:
    lines = []
    for term in terms:
        body = []
        for key, requirements in term.model_dump(by_alias=True, exclude_defaults=True).items():
            body += [f"{key}:", *(f"  - {flow_yaml(entry)}" for entry in requirements)]
        first, *rest = body or ["{}"]
        lines += [f"- {first}", *_indented(rest)]
    return lines


def _entry_lines(entries: Mapping[str, Any]) -> list[str]:
    return [f"{flow_yaml(key)}: {flow_yaml(value)}" for key, value in entries.items()]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]

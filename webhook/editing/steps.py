"""The smallest steps from one value to another, so that what stays is not written again."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from webhook.inputs.files.document import FieldPath, canonical
from webhook.kube.raw import without_empty
from webhook.report.fixes import Operation


class Step(NamedTuple):
    # `set` replaces a scalar, or fills a value that is empty.
    action: Literal["insert", "remove", "set"]
    path: FieldPath
    value: Any = None


def patched(value: Any, operations: Sequence[Operation]) -> Any:
    """A copy with a fix's JSON Patch applied. A mapping that this empties is removed too."""
    for operation in operations:
        parts = operation["path"].split("/")[1:]
        path = [part.replace("~1", "/").replace("~0", "~") for part in parts]
        value = _applied(value, path, operation)
    return value


def _applied(parent: Any, path: list[str], operation: Operation) -> Any:
    key, *rest = path
    if isinstance(parent, list):
        return [*parent, operation["value"]]
    parent = parent or {}
    if rest:
        child = _applied(parent.get(key), rest, operation)
    else:
        child = _as_written(operation.get("value"), parent.get(key))
    if operation["op"] == "remove" and not child:
        return {name: value for name, value in parent.items() if name != key}
    return {**parent, key: child}


def _as_written(new: Any, old: Any) -> Any:
    """A patch spells a whole list without empty fields, such as `value: ""`. Those may stay."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: _as_written(value, old.get(key)) for key, value in new.items()}
    if isinstance(new, list) and isinstance(old, list):
        unused = list(old)
        return [_taken_from(unused, item) for item in new]
    return new


def _taken_from(written: list[Any], item: Any) -> Any:
    meant = without_empty(written)
    return written.pop(meant.index(item)) if item in meant else item


def steps(old: Any, new: Any, path: FieldPath = ()) -> Iterator[Step]:
    """To be taken in order. Insertions come first, as a block cannot be empty in between."""
    if old == new:
        return
    if not (old and new and type(old) in (dict, list) and type(old) is type(new)):
        yield Step("set", path, new)
    elif isinstance(old, dict):
        for key, value in new.items():
            if key in old:
                yield from steps(old[key], value, (*path, key))
            else:
                yield Step("insert", (*path, key), value)
        yield from (Step("remove", (*path, key)) for key in old if key not in new)
    else:
        old_texts, new_texts = (list(map(canonical, items)) for items in (old, new))
        runs = SequenceMatcher(None, old_texts, new_texts, autojunk=False).get_opcodes()
        removals: list[Step] = []
        for _, start, end, new_start, new_end in runs:
            # Removals come last, so the items that await theirs still shift this index.
            at, left = new_start + len(removals), old[start:end]
            for item in new[new_start:new_end]:
                if left and _is_edit(left[0], item):
                    yield from steps(left.pop(0), item, (*path, at))
                else:
                    yield Step("insert", (*path, at), item)
                at += 1
            removals += (Step("remove", (*path, at + offset)) for offset in range(len(left)))
        yield from reversed(removals)


def _is_edit(old: Any, new: Any) -> bool:
    """Whether a reader would take this for the same item, corrected."""
    if not (isinstance(old, dict) and isinstance(new, dict) and old and new):
        return old == new or (isinstance(old, str) and isinstance(new, str))
    changed = [key for key, value in new.items() if old.get(key) != value]
    same_key = "key" in new and "key" not in changed
    return same_key or (new.keys() <= old.keys() and len(changed) <= 1)

"""A parsed value that can say where each of its parts was written."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from webhook.common.errors import InputError, Location
from webhook.common.text import shortened

FieldPath = tuple[str | int, ...]
Relocate = Callable[[FieldPath], Location | None]

_OBJECT_KEYS = ("apiVersion", "kind", "metadata", "items")


class DuplicateKey(NamedTuple):
    """One mapping has it twice, with different values. kubectl drops the first in silence."""

    line: int
    first_line: int
    key: str
    # The value that is dropped, if it is text.
    dropped: str = ""

    @classmethod
    def of(cls, key: str, lines: tuple[int, int], first: Any, last: Any) -> "DuplicateKey | None":
        """None if the values are equal, since nothing is lost then."""
        # Compared as JSON, since to Python true is 1.
        if canonical(first) == canonical(last):
            return None
        return cls(lines[1], lines[0], key, first if isinstance(first, str) else "")

    def error(self, source: str) -> InputError:
        cause = f"duplicate key {shortened(self.key, 80)}, first on line {self.first_line}; "
        if self.key in _OBJECT_KEYS:
            cause += "is a `---` missing between two objects?"
        else:
            cause += "the values differ, and the first would be lost"
        return InputError(cause, Location(source, self.line))


class Lines(NamedTuple):
    """A value's line, and its detail: a line and a detail for each child, or a scalar's spelling.

    A mapping's duplicate keys are keys of its detail too, so aliases and `<<` carry them along.
    A detail that is costly to find is an object, whose attribute `detail` finds it.
    """

    line: int | None = None
    detail: Any = None
    may_have_duplicates: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Document:
    """Plain dicts, lists and scalars. Aliased parts are shared, so copy before changing any."""

    value: Any
    source: str
    _lines: Lines = Lines()  # noqa: RUF009 (immutable)
    _path: FieldPath = ()
    # Those above the first line of a YAML document.
    comments: str = ""
    _relocate: Relocate | None = None

    def locate(self, *path: str | int) -> Location:
        """The file and line of a key or item, or of its nearest parent that exists."""
        elsewhere = self._relocate(self._path + path) if self._relocate else None
        return elsewhere or Location(self.source, self.written(*path)[0])

    def located_by(self, locate: Relocate) -> "Document":
        """`locate` takes a path in this document, and is asked first from now on."""
        depth = len(self._path)
        return self._with(self.value, self._path, lambda path: locate(path[depth:]))

    def spelling(self, *path: str | int) -> str | None:
        """The text of an unquoted boolean or number, such as `yes` or `1.10`."""
        _, detail = self.written(*path)
        return detail if isinstance(detail, str) else None

    def written(self, *path: str | int) -> tuple[int | None, Any]:
        """The line and detail of a part, or else the line of its nearest parent."""
        line, detail, _ = self._lines
        for step in self._path + path:
            detail = getattr(detail, "detail", detail)
            if not has_step(detail, step):
                return line, None
            line, detail = detail[step]
        return line, detail

    def may_be_secret(self, *path: str | int) -> bool:
        """Whether errors must not quote this value: an env value, an argument, or a whole text."""
        keys = {step for step in self._path + path if isinstance(step, str)}
        return keys <= {"items"} or not keys.isdisjoint(("env", "args", "command"))

    def duplicate_keys(self) -> list[DuplicateKey]:
        """Those at any depth, in the order of their lines."""
        found: set[DuplicateKey] = set()
        pending = [self.written()] if self._lines.may_have_duplicates else []
        for _, detail in pending:
            found.update(key for key, _ in members(detail) if isinstance(key, DuplicateKey))
            pending += (child for _, child in members(detail))
        return sorted(found)

    def refuse_duplicate_keys(self) -> None:
        if duplicates := self.duplicate_keys():
            raise duplicates[0].error(self.source)

    def child(self, *path: str | int) -> "Document":
        """The part at the path. Its value is None if there is no such part."""
        value = self.value
        for step in path:
            value = value[step] if has_step(value, step) else None
        return self._with(value, self._path + path, self._relocate)

    def items(self, *path: str | int) -> list["Document"]:
        """Those of the list at the path, or none if anything else is there."""
        parent = self.child(*path)
        count = len(parent.value) if isinstance(parent.value, list) else 0
        return [parent.child(index) for index in range(count)]

    def with_value(self, value: Any) -> "Document":
        """The same place in the same file, holding a tidied value."""
        return self._with(value, self._path, self._relocate)

    def error(self, cause: str, *path: str | int) -> InputError:
        """An error that names the field at the path and points at its line."""
        return InputError(f"{dotted(path)}: {cause}" if path else cause, self.locate(*path))

    def _with(self, value: Any, path: FieldPath, relocate: Relocate | None) -> "Document":
        return Document(value, self.source, self._lines, path, self.comments, relocate)


def has_step(value: Any, step: str | int) -> bool:
    if isinstance(value, list):
        return isinstance(step, int) and 0 <= step < len(value)
    return isinstance(value, dict) and step in value


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    """Each key or index of a mapping or list, with its value. A scalar has none."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def dotted(path: Sequence[str | int]) -> str:
    """A path as Kubernetes prints it: `spec.tolerations[0].key`, `labels[example.com/a]`."""
    steps = (
        f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{step}]"
        for step in path
    )
    return shortened("".join(steps).removeprefix("."), 300)


def canonical(value: Any) -> str:
    """Equal values give the same text, which can be a key."""
    return json.dumps(value, sort_keys=True)

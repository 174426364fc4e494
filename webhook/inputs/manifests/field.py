"""A field of an object whose shape is known to be right, and the demands that can be made of it."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from webhook.common.errors import InputError, did_you_mean
from webhook.inputs.files.document import Document, FieldPath
from webhook.inputs.files.validation import described
from webhook.kube.labels import DNS_LABEL, is_label_key, is_label_value

_LABEL_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


class Field:
    """Absent fields can be stepped through: their value is None, and they have no items."""

    __slots__ = ("_document", "_path", "value")

    def __init__(self, value: Any, document: Document, path: FieldPath = ()) -> None:
        self.value = value
        self._document = document
        self._path = path

    def __getitem__(self, name: str) -> "Field":
        return Field((self.value or {}).get(name), self._document, (*self._path, name))

    def __iter__(self) -> Iterator["Field"]:
        for index, item in enumerate(self.value or ()):
            yield Field(item, self._document, (*self._path, index))

    def entries(self) -> Iterator[tuple[str, "Field"]]:
        return ((key, self[key]) for key in self.value or ())

    def error(self, cause: str) -> InputError:
        return self._document.error(cause, *self._path)

    def required(self) -> "Field":
        if self.value is None:
            raise self.error("missing or empty, and the API server requires it")
        return self

    def one_of(self, choices: Collection[str]) -> None:
        if self.value is not None and self.value not in choices:
            hint = did_you_mean(self.value, choices) or f"; use {' or '.join(choices)}"
            raise self.error(f"{described(self.value)} is not allowed{hint}")

    def between(self, least: int, most: int) -> None:
        if self.value is not None and not least <= self.value <= most:
            raise self.error(f"{self.value} is not between {least} and {most}")

    def dns_label(self) -> None:
        self._name(DNS_LABEL, 63, "lower-case letters, digits and '-'")

    def dns_subdomain(self) -> None:
        self._name(rf"{DNS_LABEL}(?:\.{DNS_LABEL})*", 253, "lower-case letters, digits, '-', '.'")

    def label_key(self) -> None:
        if self.value is not None:
            self._key(self.value)

    def label_value(self) -> None:
        if self.value is not None and not is_label_value(self.value):
            raise self.error(f"{described(self.value)} is not a legal label value: {_LABEL_RULE}")

    def labels(self) -> None:
        for key, field in self.entries():
            field._key(key)
            field.label_value()

    def _key(self, key: str) -> None:
        if not is_label_key(key):
            rule = f"an optional prefix such as example.com/, then {_LABEL_RULE}"
            raise self.error(f"{described(key)} is not a legal label key: {rule}")

    def _name(self, pattern: str, longest: int, alphabet: str) -> None:
        name = self.value
        if name is not None and (len(name) > longest or not re.fullmatch(pattern, name)):
            rule = f"at most {longest} {alphabet}, with a letter or digit at each end"
            raise self.error(f"{described(name)} is not a legal name: {rule}")

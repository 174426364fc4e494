"""The base of every Kubernetes model: frozen, and with only the fields that we read."""

from typing import Any

from pydantic import AliasPath, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class KubeModel(BaseModel):
    """Our code builds one with Python's field names. Data is read by Kubernetes' names only."""

    # Most commands meet few kinds, and building a schema costs about a millisecond.
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        self.__pydantic_validator__.validate_python(fields, self_instance=self, by_name=True)

    # Without this mark, pydantic would pass data through __init__ too.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]


def at(*path: Any, default: Any = ...) -> Any:
    """A field that is read from deeper in the object. With no default, it is required."""
    if default == {}:
        return Field(default_factory=dict, validation_alias=AliasPath(*path))
    return Field(default, validation_alias=AliasPath(*path))


class NamedObject(KubeModel):
    name: str = at("metadata", "name")


class NamespacedObject(NamedObject):
    namespace: str = at("metadata", "namespace", default="default")

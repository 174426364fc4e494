"""The base of every Kubernetes model: narrow, frozen, and blind to fields that we do not read."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class KubeModel(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        # Most commands meet few kinds, and building a schema costs about a millisecond.
        defer_build=True,
    )

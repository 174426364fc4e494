"""The results of `test` and `list-checks`."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.common.errors import Location
from webhook.results.verdict import Result


class Difference(NamedTuple):
    location: Location
    text: str


class CaseResult(NamedTuple):
    name: str
    location: Location
    result: Result
    # Empty if the case passes.
    differences: Sequence[Difference]


class Parameter(NamedTuple):
    name: str
    description: str
    required: bool
    # As a policy would write it. None if leaving it out is not the same as any value.
    default: object


class Example(NamedTuple):
    # As the docstring has it.
    text: str
    # A whole policy file, and the rest: the nodes and pod specs.
    policy: str
    scene: str
    fires: Result
    passes: Result


class Manual(NamedTuple):
    name: str
    summary: str
    # Markdown.
    description: str
    default_action: str
    parameters: Sequence[Parameter]
    example: Example

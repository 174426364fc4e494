"""`list-checks` as text: the index, or one check's manual."""

import textwrap
from collections.abc import Sequence

from click import style

from webhook.common.flow_yaml import flow_yaml
from webhook.report.findings import whole_message
from webhook.results.authoring import Manual, Parameter


def render_list_checks(manuals: Sequence[Manual]) -> str:
    return _index(manuals) if manuals[1:] else _manual(manuals[0])


def _index(manuals: Sequence[Manual]) -> str:
    width = max(len(manual.name) for manual in manuals)
    rows = [(manual.name, manual.default_action, manual.summary) for manual in manuals]
    lines = [f"{name:{width}}  {action:7}  {summary}" for name, action, summary in rows]
    return "\n".join([style(f"{'CHECK':{width}}  DEFAULT  SUMMARY", bold=True), *lines])


def _manual(manual: Manual) -> str:
    example = manual.example
    parameters = [
        f"{parameter.name}{_default_note(parameter)}: {parameter.description}"
        for parameter in manual.parameters
    ]
    sections = {
        "Parameters": "\n".join(parameters) or "none",
        "Example policy": example.policy,
        "Nodes, and a pod spec that fires and one that passes": example.scene,
        "Message": whole_message(example.fires),
    }
    return "\n\n".join(
        [
            f"{style(manual.name, bold=True)}: {manual.summary}",
            *filter(None, [manual.description]),
            f"Default action: {manual.default_action}",
            *(
                f"{style(title + ':', bold=True)}\n{textwrap.indent(body, '  ')}"
                for title, body in sections.items()
            ),
        ]
    )


def _default_note(parameter: Parameter) -> str:
    if parameter.required:
        return " (required)"
    return "" if parameter.default is None else f" (default: {flow_yaml(parameter.default)})"

"""The checks' manuals as text, JSON and Markdown. The docs hold the Markdown of them all."""

import json
import textwrap
from collections.abc import Iterator, Sequence

from click import style

from webhook.analysis.manual import Manual, Parameter, example_of
from webhook.common.flow_yaml import flow_yaml
from webhook.policy.evaluation import Evaluation
from webhook.policy.fixes import fix_for
from webhook.report.fixes import fix_lines
from webhook.report.results import JSON_VERSION
from webhook.report.rulings import ruling_lines

_PREFACE = """\
<!-- Generated from the docstrings in webhook/checks/ by `make generate`. -->

# Checks

A rule applies one check. [policy.md](policy.md#rules) has the keys that every rule takes, and
`daemonguard list-checks NAME` prints a section of this page.

Each example runs as a test. `fires` and `passes` are two pod specs for the DaemonSet `demo/agent`,
`old` is the one that they replace, and `others` are those of other DaemonSets. The message is what
`fires` gets.
"""


def index_text(manuals: Sequence[Manual]) -> str:
    width = max(len(manual.name) for manual in manuals)
    rows = [(each.name, each.default_action, each.summary) for each in manuals]
    lines = [f"{name:{width}}  {action:7}  {summary}" for name, action, summary in rows]
    return "\n".join([style(f"{'CHECK':{width}}  DEFAULT  SUMMARY", bold=True), *lines])


def manual_text(manual: Manual) -> str:
    example = example_of(manual)
    parameters = [
        f"{each.name}{_default_note(each)}: {each.description}" for each in manual.parameters
    ]
    sections = {
        "Parameters": "\n".join(parameters) or "none",
        "Example policy": example.policy,
        "Nodes, and a pod spec that fires and one that passes": example.scene,
        "Message": _message(example.fires),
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


def manuals_json(manuals: Sequence[Manual]) -> str:
    checks = [
        {
            "name": manual.name,
            "summary": manual.summary,
            "description": manual.description,
            "defaultAction": manual.default_action,
            "parameters": [parameter._asdict() for parameter in manual.parameters],
            "example": manual.example,
        }
        for manual in manuals
    ]
    return json.dumps({"version": JSON_VERSION, "checks": checks}, indent=2)


def reference_markdown(manuals: Sequence[Manual]) -> str:
    index = [
        f"| [`{each.name}`](#{each.name}) | {each.default_action} | {each.summary} |"
        for each in manuals
    ]
    table = "\n".join(["| Check | Default action | Summary |", "|---|---|---|", *index])
    return "\n\n".join([_PREFACE.rstrip(), table, *map(manual_markdown, manuals)])


def manual_markdown(manual: Manual) -> str:
    example = example_of(manual)
    blocks = [
        f"## {manual.name}",
        f"{manual.summary} Default action: `{manual.default_action}`.",
        manual.description,
        "\n".join(_parameter_table(manual.parameters)),
        f"```yaml\n{example.policy}\n```",
        f"```yaml\n{example.scene}\n```",
        f"```text\n{_message(example.fires)}\n```",
    ]
    return "\n\n".join(filter(None, blocks))


def _parameter_table(parameters: Sequence[Parameter]) -> Iterator[str]:
    if parameters:
        yield from ("| Parameter | Default | Meaning |", "|---|---|---|")
    for name, description, required, default in parameters:
        shown = "required" if required else "" if default is None else f"`{flow_yaml(default)}`"
        yield f"| `{name}` | {shown} | {description} |"


def _default_note(parameter: Parameter) -> str:
    if parameter.required:
        return " (required)"
    return "" if parameter.default is None else f" (default: {flow_yaml(parameter.default)})"


def _message(verdict: Evaluation) -> str:
    lines = [line for ruling in verdict.rulings for line in ruling_lines(verdict, ruling)]
    fix = fix_for(verdict, verdict.rulings)
    return "\n".join(lines + (fix_lines(fix) if fix else []))

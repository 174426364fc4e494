"""The checks' manuals as Markdown, from which the reference page is made."""

from collections.abc import Sequence

from webhook.common.flow_yaml import flow_yaml
from webhook.report.findings import whole_message
from webhook.report.markdown.syntax import table
from webhook.results.authoring import Manual, Parameter

_LEGEND = (
    "`fires` and `passes` are two pod specs for the DaemonSet `demo/agent`, `old` is the one that "
    "they replace, and `others` are those of other DaemonSets. The message is what `fires` gets."
)


def render_list_checks(manuals: Sequence[Manual]) -> str:
    if len(manuals) == 1:
        return manual_markdown(manuals[0])
    rows = [
        (f"[`{manual.name}`](#{manual.name})", manual.default_action, manual.summary)
        for manual in manuals
    ]
    index = table(("Check", "Default action", "Summary"), rows)
    return "\n\n".join(["# Checks", _LEGEND, index, *map(manual_markdown, manuals)])


def manual_markdown(manual: Manual) -> str:
    example = manual.example
    blocks = [
        f"## {manual.name}",
        f"{manual.summary} Default action: `{manual.default_action}`.",
        manual.description,
        table(("Parameter", "Default", "Meaning"), map(_parameter_row, manual.parameters)),
        f"```yaml\n{example.policy}\n```",
        f"```yaml\n{example.scene}\n```",
        f"```text\n{whole_message(example.fires)}\n```",
    ]
    return "\n\n".join(filter(None, blocks))


def _parameter_row(parameter: Parameter) -> Sequence[str]:
    name, description, required, default = parameter
    shown = "required" if required else "" if default is None else f"`{flow_yaml(default)}`"
    return f"`{name}`", shown, description

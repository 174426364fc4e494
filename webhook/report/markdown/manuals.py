"""The checks' manuals as Markdown, from which the reference page is made."""

from collections.abc import Iterator, Sequence

from webhook.common.flow_yaml import flow_yaml
from webhook.report.findings import whole_message
from webhook.results.authoring import Manual, Parameter

_PREFACE = """\
<!-- Generated from the docstrings in webhook/checks/ by `make generate`. -->

# Checks

A rule applies one check. [policy.md](policy.md#rules) has the keys that every rule takes, and
`daemonguard list-checks NAME` prints a section of this page.

Each example runs as a test. `fires` and `passes` are two pod specs for the DaemonSet `demo/agent`,
`old` is the one that they replace, and `others` are those of other DaemonSets. The message is what
`fires` gets.
"""


def render_list_checks(manuals: Sequence[Manual]) -> str:
    if len(manuals) == 1:
        return manual_markdown(manuals[0])
    index = [
        f"| [`{manual.name}`](#{manual.name}) | {manual.default_action} | {manual.summary} |"
        for manual in manuals
    ]
    table = "\n".join(["| Check | Default action | Summary |", "|---|---|---|", *index])
    return "\n\n".join([_PREFACE.rstrip(), table, *map(manual_markdown, manuals)])


def manual_markdown(manual: Manual) -> str:
    example = manual.example
    blocks = [
        f"## {manual.name}",
        f"{manual.summary} Default action: `{manual.default_action}`.",
        manual.description,
        "\n".join(_parameter_table(manual.parameters)),
        f"```yaml\n{example.policy}\n```",
        f"```yaml\n{example.scene}\n```",
        f"```text\n{whole_message(example.fires)}\n```",
    ]
    return "\n\n".join(filter(None, blocks))


def _parameter_table(parameters: Sequence[Parameter]) -> Iterator[str]:
    if parameters:
        yield from ("| Parameter | Default | Meaning |", "|---|---|---|")
    for name, description, required, default in parameters:
        shown = "required" if required else "" if default is None else f"`{flow_yaml(default)}`"
        yield f"| `{name}` | {shown} | {description} |"

"""The parts of docs/reference/ that follow from the commands, the models and the chart.

A page asks for one with `<!-- generated: NAME -->`, and ends it with `<!-- end -->`.
"""

import inspect
import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
import yaml

from webhook.analysis.manual import manual_of, written_default
from webhook.analysis.policy_tests import document as tests
from webhook.checks.sdk.check import Check
from webhook.checks.sdk.registry import check_names
from webhook.cli.main import main
from webhook.common.flow_yaml import flow_yaml
from webhook.policy import document as policy
from webhook.report.markdown.list_checks import manual_markdown

CHART = Path(__file__).parent.parent / "manifests/chart"
_SECTION = re.compile(r"(<!-- generated: ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page):
    """The page's text, with each generated section written anew."""
    return _SECTION.sub(lambda found: f"{found[1]}{section(found[2])}\n{found[3]}", page)


def section(name):
    match name.split():
        case ["commands"]:
            return commands()
        case ["keys", model]:
            return keys(Check if model == "Check" else (vars(policy) | vars(tests))[model])
        case ["checks"]:
            return checks()
        case ["values"]:
            return values()
        case ["alerts"]:
            return alerts()
    raise ValueError(f"no generated section is named {name!r}")


def table(heads, rows):
    def line(cells):
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])


def commands():
    """An option is explained under the first command that has it with that meaning."""
    root, explained, blocks = click.Context(main), set(), []
    for name in main.list_commands(root):
        command = main.get_command(root, name)
        context = click.Context(command, root)
        options = [each for each in command.params if isinstance(each, click.Option)]
        records = filter(None, (option.get_help_record(context) for option in options))
        new, repeated = [], []
        for record in records:
            (repeated if record in explained else new).append(record)
            explained.add(record)
        usage = " ".join(["daemonguard", name, *command.collect_usage_pieces(context)[1:]])
        rows = [(f"`{flags}`", " ".join(meaning.split())) for flags, meaning in new]
        as_above = ", ".join(f"`{re.search(r'--[a-z-]+', flags)[0]}`" for flags, _ in repeated)
        blocks += [
            f"### {name}",
            f"`{usage}`: " + " ".join(inspect.cleandoc(command.help).split()).replace("*", r"\*"),
            rows and table(["Option", "Meaning"], rows),
            as_above and f"As above: {as_above}.",
        ]
    return "\n\n".join(filter(None, blocks))


def checks():
    """Each manual up to its example, which is left to `list-checks`."""
    manuals = [manual_markdown(manual_of(name)) for name in check_names()]
    return "\n\n".join(text.partition("\n\n```yaml")[0] for text in manuals)


def keys(model):
    def row(name, field):
        default = written_default(field)
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        others = ", ".join(f"`{each}`" for each in choices if each != default)
        sentences = [
            field.is_required() and "Required.",
            field.description or "See below.",
            default is not None and f"Default: `{flow_yaml(default)}`.",
            others and f"{'Must be' if default is None else 'Or'} {others}.",
        ]
        return f"`{field.alias or name}`", " ".join(filter(None, sentences))

    # The keys that a test file and a case share have a table of their own.
    shared = tests.ClusterKeys.model_fields if tests.ClusterKeys in model.__bases__ else ()
    own = [row(name, field) for name, field in model.model_fields.items() if name not in shared]
    return table(["Key", "Meaning"], own)


def commented_lines(path):
    """Each line of a YAML file that is no comment, with the comment just above it."""
    comment = []
    for line in path.read_text().splitlines():
        if line.lstrip().startswith("#"):
            comment.append(line.lstrip(" #"))
        else:
            yield line, " ".join(comment)
            comment = []


def values():
    """A value with no comment in values.yaml shares the row of the one before it."""
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    schema = json.loads((CHART / "values.schema.json").read_text())["properties"]
    groups = {name for name, value in defaults.items() if value and "properties" in schema[name]}
    rows, top = [], None
    for line, comment in commented_lines(CHART / "values.yaml"):
        if not (found := re.match(r"(  )?(\w+):", line)):
            continue
        nested, key = found.groups()
        top = top if nested else key
        if bool(nested) != (top in groups):
            continue
        name, default = (f"{top}.{key}", defaults[top][key]) if nested else (key, defaults[key])
        if comment:
            rows.append(([], [], comment))
        rows[-1][0].append(f"`{name}`")
        if default not in ("", [], {}):
            rows[-1][1].append(f"`{default if isinstance(default, str) else flow_yaml(default)}`")
    cells = [(", ".join(names), ", ".join(shown), meaning) for names, shown, meaning in rows]
    return table(["Value", "Default", "Meaning"], cells)


def alerts():
    rows = [
        (f"`{found[1]}`", comment)
        for line, comment in commented_lines(CHART / "files/alerts.yaml")
        if (found := re.match(r" *- alert: (\w+)", line))
    ]
    return table(["Alert", "Fires when"], rows)

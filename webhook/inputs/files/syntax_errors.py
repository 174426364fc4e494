"""Syntax errors of YAML and JSON in our words, with hints for files that are neither."""

import re
from json import JSONDecodeError

import yaml

from webhook.common.errors import InputError, Location
from webhook.inputs.files.limits import TOO_DEEP

_UNRENDERED = (
    "this looks like a template that was not rendered ({{ ... }}); "
    "for a chart, pipe `helm template RELEASE CHART` into daemonguard and name the file `-`"
)
_NO_BREAK_SPACE = "this line has a no-break space (U+00A0), as text from a web page often does"
_DUMP_WITH_LOGS = (
    "this is the output of `kubectl cluster-info dump`, with logs between its lists; "
    "run that with `--all-namespaces --output-directory DIR`, and give DIR to --snapshot"
)
_START_OF_LOGS = b"\n==== START logs for container "
_FOR_PEOPLE = re.compile(
    rb"[\s\x80-\xff]*(?:(?P<describe>Name: {2,}\S+\r?\n(?:Roles|Selector|Namespace|Labels|Value): )"
    rb"|NAME(?:SPACE)? {2,}[A-Z])"
)
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")


def yaml_error(cause: str, text: str, location: Location) -> InputError:
    """The error as given, unless a template is the reason for it."""
    is_template = "{{" in _line(text, location.line or 1) and cause.startswith("a key must")
    return InputError(_UNRENDERED if is_template else cause, location)


def yaml_syntax_error(error: yaml.YAMLError, text: str, source: str) -> InputError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        # The parser names a character that YAML does not allow, but not its line.
        character = chr(getattr(error, "character", 0))
        location = Location(source, text.count("\n", 0, text.find(character)) + 1)
        return InputError(f"YAML does not allow the character U+{ord(character):04X}", location)
    line = error.problem_mark.line + 1
    if "nesting depth" in str(error.problem):  # Newer versions of the parser have their own limit.
        return InputError(TOO_DEEP, Location(source, line))
    began = error.context_mark.line + 1 if error.context_mark else line
    for suspect in (line, line - 1, began):
        if re.match(r"(?:[^#\"']*[\s:])?\{[{%]", _line(text, suspect)[:1000]):
            return InputError(_UNRENDERED, Location(source, suspect))
        if "\xa0" in _line(text, suspect).partition("#")[0]:
            return InputError(_NO_BREAK_SPACE, Location(source, suspect))
    if re.match(r" *\t", _line(text, line)):
        cause = "this line is indented with a tab; YAML needs spaces"
        return InputError(cause, Location(source, line))
    context = f" {error.context} that starts on line {began}" if began != line else ""
    return InputError(f"not valid YAML: {error.problem}{context}", Location(source, line))


def json_syntax_error(error: JSONDecodeError, source: str) -> InputError:
    problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
    if error.pos >= len(error.doc) or problem == "unterminated string":
        problem = "it ends too early; was the file cut short?"
    return InputError(f"not valid JSON: {problem}", Location(source, error.lineno))


def refuse_kubectl_text(data: bytes, source: str) -> None:
    """kubectl's output for people can be valid YAML, and logs need not be text, so look first."""
    words = data.replace(b"\0", b"")
    if (start := words.find(_START_OF_LOGS)) >= 0:
        raise InputError(_DUMP_WITH_LOGS, Location(source, words.count(b"\n", 0, start) + 2))
    if printed := _FOR_PEOPLE.match(words):
        what = "the output of `kubectl describe`" if printed["describe"] else "a table"
        raise InputError(f"this is {what}; use `kubectl get ... -o yaml`", Location(source, 1))


def _line(text: str, number: int) -> str:
    lines = _LINE_BREAK.split(text, maxsplit=number)
    return lines[number - 1] if 0 < number <= len(lines) else ""

"""Names for what people pass in place of YAML: a chart's template, a table, a conflicted merge."""

import re
from json import JSONDecodeError

import yaml

from webhook.common.errors import InputError, Location
from webhook.inputs.files.limits import TOO_DEEP

_UNRENDERED = (
    "this looks like a template that was not rendered ({{ ... }}); "
    "for a chart, pipe `helm template` into daemonguard and name the file `-`"
)
_NO_BREAK_SPACE = "this line has a no-break space (U+00A0), as text from a web page often does"
_PREAMBLE = r"(?:[ \t\r]*(?:#.*|[$>] .*|kubectl .*)?\n)*+"
_USE_YAML = "not YAML or JSON; use `kubectl get ... -o yaml`"
_WRONG_STARTS = {
    r"(?:NAMESPACE[ \t]+)?NAME(?:[ \t]+[A-Z][-A-Z()]+){2}": f"this is a table, {_USE_YAML}",
    r"Name: +\S+\s+(?:Roles|Selector|Namespace):": f"this is `kubectl describe` text, {_USE_YAML}",
    r"```": "this is a Markdown code fence; remove it and the closing one",
    r"//": "neither JSON nor YAML has // comments",
    r"\w+:\xa0": _NO_BREAK_SPACE,
}
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")


def refuse_wrong_start(text: str, source: str) -> None:
    """Refuse what was pasted from a terminal or a page. Much of it is valid, meaningless YAML."""
    for pattern, cause in _WRONG_STARTS.items():
        if match := re.match(f"({_PREAMBLE}){pattern}", text[:2000]):
            raise InputError(cause, Location(source, match[1].count("\n") + 1))


def yaml_error(cause: str, text: str, location: Location) -> InputError:
    """The error as given, unless a template is the reason for it."""
    is_template = "{{" in _line(text, location.line or 1) and cause.startswith("a key must")
    return InputError(_UNRENDERED if is_template else cause, location)


def yaml_syntax_error(error: yaml.YAMLError, text: str, source: str) -> InputError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return _control_character(text, source)
    line = error.problem_mark.line + 1
    if "nesting depth" in str(error.problem):  # Newer versions of the parser have their own limit.
        return InputError(TOO_DEEP, Location(source, line))
    began = error.context_mark.line + 1 if error.context_mark else line
    for suspect in (line, line - 1, began):
        written = _line(text, suspect)
        if re.match(r"(?:[^#\"']*[\s:])?\{[{%]", written[:1000]):
            return InputError(_UNRENDERED, Location(source, suspect))
        if "\xa0" in written.partition("#")[0]:
            return InputError(_NO_BREAK_SPACE, Location(source, suspect))
        if written.startswith(("<<<<<<< ", ">>>>>>> ")):
            return InputError("this is a marker of a merge conflict", Location(source, suspect))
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


def _control_character(text: str, source: str) -> InputError:
    match = _CONTROL.search(text)
    if match is None:
        return InputError("not valid YAML", Location(source))
    return InputError(
        f"YAML does not allow the control character U+{ord(match[0]):04X}",
        Location(source, text.count("\n", 0, match.start()) + 1),
    )


def _line(text: str, number: int) -> str:
    start = 0
    for count, line_break in enumerate(_LINE_BREAK.finditer(text), 1):
        if count == number:
            return text[start : line_break.start()]
        start = line_break.end()
    return text[start:] if number > 0 else ""

"""The results of policy tests, for a terminal or a CI log."""

from collections.abc import Iterator, Sequence

from click import style

from webhook.analysis.policy_tests.running import Result
from webhook.common.text import counted, printable
from webhook.report.rulings import ruling_lines, safe_line

_PASSED = style("ok  ", fg="green")
_FAILED = style("FAIL", fg="red", bold=True)


def file_lines(file: str, results: Sequence[Result], *, verbose: bool) -> Iterator[str]:
    failures = [result for result in results if result.differences]
    total = counted(len(results), "case")
    if failures:
        yield f"{_FAILED} {printable(file)} ({len(failures)} of {total})"
    else:
        yield f"{_PASSED} {printable(file)} ({total})"
    if verbose:
        for result in results:
            yield f"  {_FAILED if result.differences else _PASSED} {safe_line(result.trial.name)}"
    for failure in failures:
        yield ""
        yield from _failure_lines(failure)
    if failures:
        yield ""


def tally(results: Sequence[Result], bad_files: int) -> str:
    failed = sum(1 for result in results if result.differences)
    line = f"{counted(len(results), 'case')}: {len(results) - failed} passed"
    line += f", {failed} failed" if failed else ""
    return line + (f"; {counted(bad_files, 'path')} could not be run" if bad_files else "")


def _failure_lines(result: Result) -> Iterator[str]:
    trial, verdict, differences = result
    yield style(safe_line(f"{trial.document.locate()}: failed: {trial.name}"), bold=True)
    for location, text in differences:
        yield safe_line(f"{location}: {text}")
    if not verdict.rulings:
        yield "  no rule found anything"
    for ruling in verdict.rulings:
        first, *rest = ruling_lines(verdict, ruling)
        yield f"  {ruling.action}: {first}"
        yield from (f"  {line}" for line in rest)

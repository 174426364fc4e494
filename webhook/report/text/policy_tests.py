"""`test` as text."""

from collections.abc import Iterator, Sequence

from click import style

from webhook.common.text import counted, printable
from webhook.report.findings import finding_lines, safe_line
from webhook.results.authoring import CaseResult

_PASSED = style("ok  ", fg="green")
_FAILED = style("FAIL", fg="red", bold=True)


def file_lines(file: str, results: Sequence[CaseResult], *, verbose: bool) -> Iterator[str]:
    failures = [result for result in results if result.differences]
    total = counted(len(results), "case")
    if failures:
        yield f"{_FAILED} {printable(file)} ({len(failures)} of {total})"
    else:
        yield f"{_PASSED} {printable(file)} ({total})"
    if verbose:
        for result in results:
            yield f"  {_FAILED if result.differences else _PASSED} {safe_line(result.name)}"
    for failure in failures:
        yield ""
        yield from _failure_lines(failure)
    if failures:
        yield ""


def tally(results: Sequence[CaseResult], bad_files: int) -> str:
    failed = sum(1 for result in results if result.differences)
    line = f"{counted(len(results), 'case')}: {len(results) - failed} passed"
    line += f", {failed} failed" if failed else ""
    return line + (f"; {counted(bad_files, 'path')} could not be run" if bad_files else "")


def _failure_lines(case: CaseResult) -> Iterator[str]:
    yield style(safe_line(f"{case.location}: failed: {case.name}"), bold=True)
    for location, text in case.differences:
        yield safe_line(f"{location}: {text}")
    if not case.result.findings:
        yield "  no rule found anything"
    for finding in case.result.findings:
        first, *rest = finding_lines(case.result, finding)
        yield f"  {finding.action}: {first}"
        yield from (f"  {line}" for line in rest)

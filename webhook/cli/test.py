"""`daemonguard test`: a policy's unit tests, with no cluster."""

from collections.abc import Sequence

import click

from webhook.analysis.policy_tests.running import find_tests, run_file
from webhook.cli import options
from webhook.cli.output import show, tell_error, tell_notes
from webhook.cli.policy_choice import given_policy
from webhook.common.errors import InputError
from webhook.report.text.policy_tests import file_lines, tally


@click.command("test")
@click.argument("paths", metavar="PATH...", type=options.FILE, nargs=-1, required=True)
@options.policy_option("Test this policy instead of the one each file names.")
@click.option("-v", "--verbose", is_flag=True, help="List every case.")
def command(paths: Sequence[str], policy_paths: Sequence[str], verbose: bool) -> None:
    """Run a policy's unit tests.

    A PATH is a test file, or a folder to search for *.test.yaml and other YAML files with `cases`.
    Exits with 1 if a case fails; else with 2 for bad input or a PATH with no tests.
    """
    policy = given_policy(policy_paths)
    files, errors = find_tests(paths)
    results = []
    for file in files:
        try:
            found, warnings = run_file(file, policy)
        except InputError as error:
            errors.append(error)
        else:
            tell_notes(warnings)
            results += found
            show("\n".join(file_lines(file, found, verbose=verbose)))
    # A fault in a policy would otherwise be told once for each of its test files.
    for fault in {str(error): error for error in errors}.values():
        tell_error(fault)
    if results:
        show(tally(results, len(errors)))
    raise SystemExit(1 if any(case.differences for case in results) else 2 if errors else 0)

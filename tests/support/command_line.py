"""Runs the command line in this process."""

from click.testing import CliRunner

from webhook.cli.main import main


def daemonguard(*arguments, stdin=None):
    """An exception that reaches the top fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)

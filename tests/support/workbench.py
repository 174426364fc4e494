"""Runs the command line in this process."""

from pathlib import Path

from click.testing import CliRunner

from webhook.cli.main import main

ROOT = Path(__file__).parents[2]
POLICIES = [ROOT / "policies/default.yaml", *sorted(ROOT.glob("policies/*/policy.yaml"))]


def daemonguard(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)

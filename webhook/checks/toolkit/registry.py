"""Finds checks by their file names, so that adding one takes no other edit."""

import importlib
from pathlib import Path

from webhook.checks.toolkit.base import Check


def check_names() -> list[str]:
    files = Path(__file__).parent.parent.glob("[!_]*.py")
    return sorted(file.stem.replace("_", "-") for file in files)


def check_named(name: str) -> type[Check]:
    """Imports only this check. The class of `only-nodes` is `only_nodes.OnlyNodes`."""
    module = importlib.import_module(f"webhook.checks.{name.replace('-', '_')}")
    check: type[Check] = getattr(module, name.title().replace("-", ""))
    return check

"""Finds checks by their file names, so that adding one takes no other edit."""

import importlib
import pkgutil

from webhook import checks
from webhook.checks.sdk.check import Check

_NOT_CHECKS = ("details", "findings", "remedies", "sdk")


def check_names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(checks.__path__))
    return sorted(name.replace("_", "-") for name in modules if name not in _NOT_CHECKS)


def check_named(name: str) -> type[Check]:
    """Imports only this check. The class of `only-nodes` is `only_nodes.OnlyNodes`."""
    module = importlib.import_module(f"webhook.checks.{name.replace('-', '_')}")
    check: type[Check] = getattr(module, name.title().replace("-", ""))
    return check

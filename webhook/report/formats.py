"""The values of `-o`. A format is the module of its name, imported only when it is chosen.

That module has NEEDS, which says what it shows, and `render_COMMAND` for each of its commands.
"""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from webhook.results.needs import Needs

FORMATS = {
    "text": ("check", "explain", "audit", "what-if", "list-checks"),
    "json": ("check", "explain", "audit", "what-if", "list-checks"),
    "sarif": ("check", "audit"),
    "html": ("audit",),
    "markdown": ("check", "audit", "list-checks"),
    "github": ("check", "audit"),
    "gitlab": ("check", "audit"),
    "policyreport": ("audit",),
}


def printer(name: str, command: str) -> tuple["Needs", Callable[..., Any]]:
    module = importlib.import_module(f"webhook.report.{name}")
    return module.NEEDS, getattr(module, f"render_{command.replace('-', '_')}")


def printer_of_audits(name: str) -> tuple["Needs", Callable[..., Any]] | None:
    """For several clusters. None if one file of this format cannot hold them."""
    module = importlib.import_module(f"webhook.report.{name}")
    if hasattr(module, "render_audits"):
        return printer(name, "audits")
    if "check" in FORMATS[name]:
        return module.NEEDS, lambda audits: module.render_check(audits.checked)
    return None

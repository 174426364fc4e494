"""The values of `-o`. A format is the module of its name, imported only when it is chosen.

That module has NEEDS, which says what it shows, and `render_COMMAND` for each of its commands, or
one `render` for them all.
"""

import importlib
from collections.abc import Callable
from typing import Any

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
FOR_ONE_CLUSTER = ("html", "policyreport")


def printer(name: str, command: str) -> tuple[Needs, Callable[..., Any]]:
    module = importlib.import_module(f"webhook.report.{name}")
    render = getattr(module, f"render_{command.replace('-', '_')}", None) or module.render
    return module.NEEDS, render

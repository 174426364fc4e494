"""The values of `-o`. A format is the module of its name, imported only when it is chosen.

That module has NEEDS, which says what it shows, and `render_COMMAND` for each of its commands, or
one `render` for them all. In a package, each may instead be in a file named for its command.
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
    needs, command = module.NEEDS, command.replace("-", "_")
    function = f"render_{command}"
    if not (hasattr(module, function) or hasattr(module, "render")):
        module = importlib.import_module(f"{module.__name__}.{command}")
    return needs, getattr(module, function, None) or module.render

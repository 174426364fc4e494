"""Results for a terminal or a CI log."""

from webhook.report.text.audit import render_audit
from webhook.report.text.check import render_check
from webhook.report.text.explain import render_explain
from webhook.report.text.list_checks import render_list_checks
from webhook.report.text.what_if import render_what_if
from webhook.results.needs import Needs

__all__ = [
    "render_audit",
    "render_check",
    "render_explain",
    "render_list_checks",
    "render_what_if",
]

NEEDS = Needs(fix=("deny", "warn", "audit"), blocked_nodes=True, old_nodes=True)

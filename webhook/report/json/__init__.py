"""Results as JSON. Keys and codes are promised; messages are not."""

from webhook.report.json.audit import render_audit, render_audits
from webhook.report.json.check import render_check
from webhook.report.json.explain import render_explain
from webhook.report.json.list_checks import render_list_checks
from webhook.report.json.what_if import render_what_if
from webhook.results.needs import Needs

__all__ = [
    "NEEDS",
    "render_audit",
    "render_audits",
    "render_check",
    "render_explain",
    "render_list_checks",
    "render_what_if",
]

NEEDS = Needs(fix=("deny",), fix_for_each_finding=True)

"""Markdown, as code hosts and wikis show it."""

from webhook.report.markdown.audit import render_audit
from webhook.report.markdown.check import render_check
from webhook.report.markdown.manuals import render_list_checks
from webhook.results.needs import Needs

NEEDS = Needs(fix=("deny", "warn"), blocked_nodes=True, old_nodes=True)

__all__ = ["render_audit", "render_check", "render_list_checks"]

"""Markdown, as code hosts and wikis show it."""

from webhook.results.needs import Needs

NEEDS = Needs(fix=("deny", "warn"), blocked_nodes=True, old_nodes=True)

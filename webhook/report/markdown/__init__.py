"""Markdown, as code hosts and wikis show it."""

from webhook.results.needs import Needs

NEEDS = Needs(fix=("deny", "warn"), before_and_after=True)

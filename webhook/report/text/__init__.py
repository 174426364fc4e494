"""Results for a terminal or a CI log."""

from webhook.results.needs import Needs

NEEDS = Needs(fix=("deny", "warn", "audit"), before_and_after=True)

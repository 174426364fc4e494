"""Results for a terminal or a CI log."""

from webhook.results.needs import Needs

NEEDS = Needs(fix=("deny", "warn", "audit"), blocked_nodes=True, old_nodes=True)

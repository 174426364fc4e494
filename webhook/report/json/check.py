"""`check` as JSON."""

from webhook.report.json.entries import (
    cluster_entry,
    document,
    result_entry,
)
from webhook.results.verdict import Checked


def render_check(checked: Checked) -> str:
    return document(
        daemonSets=[result_entry(each) | {"deleted": each.deleted} for each in checked.results],
        clusters=[cluster_entry(name, error) for name, error in checked.clusters.items()],
    )

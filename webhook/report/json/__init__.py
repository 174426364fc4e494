"""Results as JSON. Keys and codes are promised; messages are not."""

from collections.abc import Sequence

from webhook.report.json.audit import render_audit
from webhook.report.json.entries import cluster_entry, document, report_fields, result_entry
from webhook.report.json.explain import render_explain
from webhook.report.json.what_if import render_what_if
from webhook.results.authoring import Manual
from webhook.results.needs import Needs
from webhook.results.report import Report

__all__ = [
    "NEEDS",
    "render_audit",
    "render_check",
    "render_explain",
    "render_list_checks",
    "render_what_if",
]

NEEDS = Needs(fix=("deny",), fix_for_each_finding=True)


def render_check(report: Report) -> str:
    return document(
        daemonSets=[
            result_entry(result) | {"deleted": result.deleted} for result in report.results
        ],
        clusters=[cluster_entry(name, error) for name, error in report.clusters.items()],
        **report_fields(report),
    )


def render_list_checks(manuals: Sequence[Manual]) -> str:
    checks = [
        {
            "name": manual.name,
            "summary": manual.summary,
            "description": manual.description,
            "defaultAction": manual.default_action,
            "parameters": [parameter._asdict() for parameter in manual.parameters],
            "example": manual.example.text,
        }
        for manual in manuals
    ]
    return document(checks=checks)

"""`list-checks` as JSON."""

from collections.abc import Sequence

from webhook.report.json.entries import (
    document,
)
from webhook.results.authoring import Manual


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

"""Results as a Code Quality report, which GitLab shows in a merge request."""

import json
import os
import re
from pathlib import Path
from typing import Any

from webhook.report.annotations import NEEDS, Annotation, annotations_of, repository_root
from webhook.results.report import Report

__all__ = ["NEEDS", "render"]

_SEVERITIES = {"deny": "blocker", "warn": "minor", "audit": "info"}
# The format has no way to quote, so a blank goes after what would open a tag, mention or link.
_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|(?<!\w)@(?=\w)|\](?=\()")


def render(report: Report) -> str:
    return json.dumps(list(map(_entry, annotations_of(report))), indent=2)


def _entry(annotation: Annotation) -> dict[str, Any]:
    file, line = annotation.some_location
    path = Path(os.path.relpath(repository_root() / file, repository_root())).as_posix()
    return {
        "description": _MARKUP.sub(r"\g<0> ", "\n".join(annotation.lines)),
        "check_name": annotation.rule.name,
        "fingerprint": annotation.fingerprint,
        "severity": _SEVERITIES[annotation.action],
        "location": {"path": path, "lines": {"begin": line or 1}},
    }

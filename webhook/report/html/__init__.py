"""An audit as one page that needs nothing else. Its template, style and scripts lie beside this."""

import base64
import hashlib
from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined

from webhook.common.text import counted, printable
from webhook.placement.bitsets import NodeSet, union
from webhook.report import audit_wording
from webhook.report.findings import safe_line
from webhook.report.html.data import PageData, remarks_of
from webhook.report.matrix import Matrix, matrix_of, state_words, worst_first
from webhook.report.notes import audit_caveats
from webhook.report.pools import pool_summaries
from webhook.results.audit import Audit, Audited
from webhook.results.coverage import FAULTS, NodeState
from webhook.results.needs import Needs
from webhook.results.report import Report

NEEDS = Needs(fix_for_each_finding=True)

# They make one module, in this order, and each uses only those before it.
_SCRIPTS = ("nodes.js", "filter.js", "panel.js", "grid.js")
# With more causes and fixes than this, they travel compressed, to keep the page small.
_MOST_PLAIN_CHARACTERS = 300_000

_MEANINGS: dict[NodeState, str] = {
    "covered": "it gets a pod, and nothing known stops that pod",
    "missed": "it is expected here, and gets no pod",
    "blocked": "it gets a pod that cannot run",
    "unwanted": "it gets a pod where a rule wants none",
    "not-ready": "it should have a Ready pod here, and has none",
    "waiting": "it gets a pod once a temporary taint is gone",
    "not-expected": "it gets no pod, and needs none",
}


class _Total(NamedTuple):
    state: NodeState
    # Nodes or, for those that are not ready, pods: a status names no nodes.
    amount: int
    daemon_sets: int


def render_audit(report: Report) -> bytes:
    """Bytes, since the page says that it is UTF-8 whatever the terminal's encoding is."""
    (audit,) = report.audits
    matrix, data = matrix_of(audit), PageData()
    subjects = [(audited, list(remarks_of(audited))) for audited in worst_first(audit)]
    length = sum(note.length for _, notes in subjects for note in notes)
    style, script = _resource("style.css"), "\n".join(map(_resource, _SCRIPTS))
    environment = Environment(
        loader=FunctionLoader(_resource),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "words": state_words, "counted": counted}
    page = environment.get_template("audit.html").render(
        audit=audit,
        wording=audit_wording,
        totals=list(_totals(matrix)),
        matrix=matrix,
        meanings=_MEANINGS,
        subjects=subjects,
        row_notes=[notes for audited, notes in subjects if audited.coverage],
        packs_details=bool(matrix.rows) and length > _MOST_PLAIN_CHARACTERS,
        required_on=partial(_required_on, audit),
        pools=pool_summaries(audit, in_full=True),
        limits=[
            *(safe_line(str(said)) for said in (*report.errors, *report.notes)),
            *audit_caveats(audit),
        ],
        data=data,
        style=style,
        script=script,
        digests={"style": _digest(style), "script": _digest(script)},
    )
    return page.encode()


def _resource(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _required_on(audit: Audit, absent: Audited) -> NodeSet:
    key = absent.daemon_set.key
    return union(required.counted for required in audit.required_sets if key in required.absent)


def _totals(matrix: Matrix) -> Iterator[_Total]:
    for state in FAULTS:
        nodes, counts = 0, []
        for row in matrix.rows:
            own = row.coverage.states[state]
            nodes |= own
            counts.append(own.bit_count() + (state == "not-ready") * row.coverage.unready_by_status)
        amount = sum(counts) if state == "not-ready" else nodes.bit_count()
        yield _Total(state, amount, sum(map(bool, counts)))

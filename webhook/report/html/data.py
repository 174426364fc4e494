"""What the page knows of every DaemonSet: its remarks, and every node's state and causes.

Nothing is capped. To stay small, each text, set of nodes and reason is stored once and is referred
to by its index, and the whole is compressed. nodes.js reads it.
"""

import base64
import json
import zlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Generic, TypeVar

from webhook.common.text import printable
from webhook.placement.bitsets import NodeSet, positions_in, without
from webhook.placement.causes import first_causes, nodes_of
from webhook.placement.fleet import Fleet
from webhook.placement.pools.members import members_by_pool
from webhook.report.findings import citation, detail_line, detail_lines, safe_line
from webhook.report.fixes import fix_steps
from webhook.report.matrix import MOST_TELLING_FIRST, Matrix, Row
from webhook.results.audit import Audited
from webhook.results.coverage import FAULTS

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True, kw_only=True)
class Remark:
    """A finding or an observation, as the page lists it."""

    severity: str
    headline: str
    nodes: NodeSet
    details: Sequence[str]
    # The details that only count nodes by cause, which a chosen cell shows by itself.
    counts: Sequence[str]
    citation: str = ""
    # Each instruction with its YAML, if it has any, by itself so that it can be pasted.
    fix: Sequence[tuple[str, str]] = ()

    @property
    def length(self) -> int:
        return sum(map(len, self.details)) + sum(len(yaml) for _, yaml in self.fix)


def remarks_of(audited: Audited) -> Iterator[Remark]:
    """The findings first, in the result's order."""
    result, fleet = audited.result, audited.result.fleet
    for finding in result.findings:
        steps = fix_steps(finding.fix, finding.no_fix)
        yield Remark(
            severity="exempt" if finding.action == "none" else finding.action,
            headline=safe_line(finding.headline),
            nodes=finding.nodes,
            details=detail_lines(result, finding),
            counts=[detail_line(detail, fleet) for detail in finding.details if detail.nodes],
            citation=safe_line(citation(finding)[1:-1]),
            fix=[(safe_line(instruction), "\n".join(yaml)) for instruction, yaml in steps],
        )
    for observation in audited.observations:
        details = [detail_line(detail, fleet) for detail in observation.details]
        headline = safe_line(f"{audited.daemon_set} {observation.message}")
        yield Remark(
            severity="note",
            headline=headline,
            nodes=observation.nodes,
            details=details,
            counts=details,
        )


class _Table(Generic[T]):
    def __init__(self) -> None:
        self.entries: dict[T, int] = {}

    def index(self, entry: T) -> int:
        return self.entries.setdefault(entry, len(self.entries))


class PageData:
    def __init__(self) -> None:
        self._texts = _Table[str]()
        self._sets = _Table[NodeSet]()
        self._reasons = _Table[tuple[str, int, int]]()

    def text(self, text: str) -> int:
        """Keeps a text that is too long to stand in the page as it is."""
        return self._texts.index(text)

    def nodes(self, nodes: NodeSet) -> int:
        return self._sets.index(nodes)

    def packed(
        self, matrix: Matrix, fleet: Fleet, virtual: NodeSet, notes: Sequence[Sequence[Remark]]
    ) -> str:
        """`notes` has an entry for each row."""
        index = self._sets.index
        pools = members_by_pool(fleet, virtual)
        data = {
            "names": [printable(node.name) for node in fleet.nodes],
            "pools": [[printable(name), index(nodes)] for name, nodes in pools.items()],
            "groups": [[printable(str(group)), index(group.nodes)] for group in matrix.groups],
            "rows": [self._row(row, own) for row, own in zip(matrix.rows, notes, strict=True)],
            "states": MOST_TELLING_FIRST,
            "faults": FAULTS,
            "reasons": [*self._reasons.entries],
            "texts": [*self._texts.entries],
            "sets": [_steps(nodes) for nodes in self._sets.entries],
        }
        text = json.dumps(data, separators=(",", ":"))
        return base64.b64encode(zlib.compress(text.encode())).decode()

    def _row(self, row: Row, notes: Sequence[Remark]) -> dict[str, Any]:
        index, known, daemon_set = self._sets.index, row.coverage, row.audited.daemon_set
        return {
            "namespace": printable(daemon_set.namespace),
            "name": printable(str(daemon_set)),
            "breaksARule": row.audited.result.verdict != "admit",
            "unready": known.unready_by_status,
            "required": index(known.required),
            "reasons": list(self._first_reasons(row)),
            "allCauses": list(self._all_causes(row)),
            "noteNodes": [index(note.nodes) for note in notes],
            "objections": [index(nodes) for nodes in known.objections],
        }

    def _first_reasons(self, row: Row) -> Iterator[int]:
        """The fleet split by state and first cause, worst first."""
        for state, nodes in row.coverage.states.items():
            causes = row.coverage.causes(state)
            yield from (self._reason(state, cause.message, cause.nodes) for cause in causes)
            if rest := without(nodes, nodes_of(causes)):
                yield self._reason(state, "", rest)

    def _all_causes(self, row: Row) -> Iterator[int]:
        """Not only each node's first."""
        for cause in (*row.coverage.reasons["missed"], *row.coverage.reasons["blocked"]):
            # One cause may stand for many values of a taint, and `first_causes` tells them apart.
            for part in first_causes([cause], cause.nodes):
                yield self._reason("", part.message, part.nodes)

    def _reason(self, state: str, why: str, nodes: NodeSet) -> int:
        return self._reasons.index((state, self.text(safe_line(why)), self._sets.index(nodes)))


def _steps(nodes: NodeSet) -> list[int]:
    """From each position to the next: small numbers that repeat, and so compress well."""
    return [after - before for before, after in pairwise(chain([0], positions_in(nodes)))]

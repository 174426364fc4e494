"""What `check` and `audit` have to say, of one cluster or of several."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from webhook.common.errors import InputError
from webhook.placement.notes import Note
from webhook.results.verdict import Result

if TYPE_CHECKING:
    from webhook.results.audit import Audit


class Report(NamedTuple):
    # One for each DaemonSet and readable cluster. Those of one DaemonSet have the same `fix`.
    results: Sequence[Result] = ()
    errors: Sequence[InputError] = ()
    notes: Sequence[Note] = ()
    # The named clusters, each with the reason if it was not judged. `errors` has those too.
    clusters: Mapping[str, InputError | None] = {}
    # What an audit finds beside its results, for each cluster that it could read.
    audits: Sequence["Audit"] = ()

    @property
    def has_several_clusters(self) -> bool:
        return len(self.clusters) > 1


def by_daemon_set(results: Iterable[Result]) -> list[list[Result]]:
    """Each DaemonSet's results, one for each cluster. Two manifests of one name stay apart."""
    groups: dict[tuple[object, int], list[Result]] = {}
    repeats: Counter[object] = Counter()
    for result in results:
        key = result.daemon_set.key
        repeats[key, result.cluster] += 1
        groups.setdefault((key, repeats[key, result.cluster]), []).append(result)
    return list(groups.values())

"""The annotation daemonguard/leaves, which says what nodes a DaemonSet is meant to be off."""

from collections.abc import Iterator, Sequence
from itertools import chain, product

from webhook.checks.remedies.nodes import Target
from webhook.checks.sdk import Context, JudgedPlacement, edits
from webhook.common import deadline
from webhook.kube.labels import Requirement, Selector, is_label_value, parse_selector, selector_text
from webhook.kube.pod import PodSpec
from webhook.kube.taints import Taint, TaintPattern, parse_taint_pattern
from webhook.kube.tolerations import first_match
from webhook.placement.bitsets import NodeSet, union, without
from webhook.placement.fleet import Fleet

Entry = Selector | TaintPattern

_LONGEST_VALUE = 4096
# A longer value could not be reviewed, which is its purpose.
_MOST_PROPOSED = 16
_TAINT = "taint:"


def _parse(value: str) -> list[Entry]:
    """Raises ValueError."""
    if len(value) > _LONGEST_VALUE:
        raise ValueError(f"it is longer than {_LONGEST_VALUE} characters")
    return [
        parse_taint_pattern(text.removeprefix(_TAINT).strip())
        if text.startswith(_TAINT)
        else parse_selector(text)
        for text in map(str.strip, value.split(";"))
        if text
    ]


def _readable_entries(value: str) -> list[Entry]:
    try:
        return _parse(value)
    except ValueError:
        return []


def requirements_in(value: str) -> list[Requirement]:
    selectors = (entry for entry in _readable_entries(value) if not isinstance(entry, TaintPattern))
    return list(chain.from_iterable(selectors))


def why_not_intended(value: str, context: Context, lost: Sequence[Target]) -> str | None:
    """None if the value names all that is lost, and nothing that the new version covers."""
    try:
        entries = _parse(value)
    except ValueError as error:
        return str(error)
    if any(without(nodes, _matching(entries, placed.fleet)) for placed, nodes in lost):
        return "it does not name all that is lost"
    for entry in entries:
        if _is_covered(entry, context):
            return f"this version still covers nodes that match {_text(entry)}"
    return None


def outdated_entries(context: Context, old: Context) -> tuple[list[str], NodeSet]:
    """The entries that name nodes which this update goes back to, and those nodes."""
    entries = _readable_entries(context.daemon_set.leaves)
    fleet, gained = context.nodes.fleet, without(context.nodes.covered, old.nodes.covered)
    outdated = [entry for entry in entries if _matching([entry], fleet) & gained]
    return list(map(_text, outdated)), _matching(outdated, fleet) & gained


def proposed_leaves(context: Context, old: PodSpec, lost: Sequence[Target]) -> str | None:
    """Made from what changed in the template, so that it holds in every cluster."""
    # Earlier entries stay while they are true: another cluster may be a release behind.
    entries = _readable_entries(context.daemon_set.leaves)
    entries += _deselected(old, context.daemon_set.pod)
    for placed, nodes in lost:
        entries += _no_longer_tolerated(old, placed, nodes, context)
    texts = dict.fromkeys(_text(entry) for entry in entries if not _is_covered(entry, context))
    value = ";".join(texts)
    return None if len(texts) > _MOST_PROPOSED or why_not_intended(value, context, lost) else value


def _text(entry: Entry) -> str:
    return f"{_TAINT}{entry}" if isinstance(entry, TaintPattern) else selector_text(entry)


def _matching(entries: Sequence[Entry], fleet: Fleet) -> NodeSet:
    return union(
        fleet.with_taint(entry) if isinstance(entry, TaintPattern) else fleet.matching(entry)
        for entry in deadline.checking(entries)
    )


def _is_covered(entry: Entry, context: Context) -> bool:
    return any(_matching([entry], placed.fleet) & placed.covered for placed in context.placements)


def _deselected(old: PodSpec, new: PodSpec) -> Iterator[Selector]:
    """The opposite of each requirement that the new template adds."""
    for key, value in new.node_selector.items():
        if old.node_selector.get(key) != value:
            yield (Requirement(key=key, operator="NotIn", values=(value,)),)
    if new.required_terms is None or new.required_terms == old.required_terms:
        return
    terms = [term for term in new.required_terms if term.requirements and not term.flaw()]
    if not terms or any(term.match_fields for term in terms):
        return
    # The old version already kept off the nodes that fail one of these.
    of_old_terms = [set(term.match_expressions) for term in old.required_terms or ()]
    kept = set.intersection(*of_old_terms) if of_old_terms else set()
    # Terms are ORed, so a node is left only if it fails a requirement of each.
    failures, count = [], 1
    for term in terms:
        added = (requirement for requirement in term.match_expressions if requirement not in kept)
        failures.append(list(chain.from_iterable(map(edits.opposites, added))))
        if (count := count * len(failures[-1])) > _MOST_PROPOSED:
            return
    yield from (tuple(dict.fromkeys(failed)) for failed in product(*failures))


def _no_longer_tolerated(
    old: PodSpec, placed: JudgedPlacement, lost: NodeSet, context: Context
) -> Iterator[TaintPattern]:
    """The taints that now keep it off. One names no value if the old toleration named none."""
    for cause in placed.why_not_running(lost & placed.placement.selected):
        if isinstance(taint := cause.subject, Taint):
            # The one cause for a taint with a different value on each node has no legal value.
            exact = TaintPattern(
                taint.key, taint.value if is_label_value(taint.value) else None, taint.effect
            )
            was = first_match(old.tolerations, taint)
            any_value = not taint.value or (was and was.key and was.operator == "Exists")
            wide = exact._replace(value=None)
            yield wide if any_value and not _is_covered(wide, context) else exact

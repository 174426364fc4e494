"""Policies that are given one after another. They add up, and of one name the later counts."""

from collections.abc import Iterable, Iterator, Sequence

from webhook.common.errors import InputError, Location
from webhook.inputs.files.validation import refuse_repeats

Places = Sequence[tuple[str, Location]]


def replacements(what: str, layers: Iterable[Places]) -> Iterator[InputError]:
    """A warning for each name that an earlier layer has. Within one layer, that is an error."""
    earlier: dict[str, Location] = {}
    for places in layers:
        refuse_repeats(what, places)
        for name, location in places:
            if name in earlier:
                yield InputError(f"the {what} {name} replaces the one at {earlier[name]}", location)
        earlier.update(places)

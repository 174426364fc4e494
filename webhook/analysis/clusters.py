"""What `check` and `audit` share when they are given several clusters."""

from collections.abc import Collection, Iterable, Mapping

from webhook.common.errors import InputError
from webhook.common.text import some_of, with_clusters
from webhook.inputs.snapshots.state import State

# By name, or why it could not be read. A single cluster may have no name.
States = Mapping[str | None, State | InputError]


def readable(states: States) -> dict[str | None, State]:
    return {name: state for name, state in states.items() if isinstance(state, State)}


def cluster_errors(states: States) -> dict[str, InputError | None]:
    return {
        name: not_judged(name, state) if isinstance(state, InputError) else None
        for name, state in states.items()
        if name
    }


def not_judged(name: str | None, error: InputError) -> InputError:
    return InputError(f"cluster {name} was not judged: {error.cause}", error.location)


def not_verified(clusters: Iterable[str | None], judged: Collection[str | None]) -> str:
    """Why a DaemonSet can have no fix. Empty if it was judged in every cluster."""
    names = [str(name) for name in clusters if name not in judged]
    return f"none can be verified in {some_of(names)}" if names else ""


def said_once(
    messages: Mapping[str | None, Iterable[InputError]], clusters: Collection[str | None]
) -> list[InputError]:
    """Each with the names of its clusters, unless it is of them all."""
    said = {str(name): [(it.cause, it.location) for it in own] for name, own in messages.items()}
    return [
        InputError(prefix + cause, location)
        for (cause, location), prefix in with_clusters(said, len(clusters)).items()
    ]

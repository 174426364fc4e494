"""What `terraform show -json` prints of a plan or a state: its resources, before and after.

The JSON holds every secret of the configuration in clear. So only resources of the types asked for
are looked into, and what is made of them keeps no hold on the file's text.
"""

import operator
import re
from collections.abc import Collection, Container, Iterator
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from webhook.common.errors import InputError
from webhook.common.text import shortened
from webhook.kube.node_pool import UNKNOWN
from webhook.kube.raw import Json, field_at

_SHOW = "give the output of `terraform show -json`, of a saved plan or of the state"
# Its provider marks every manifest as sensitive, whatever it holds.
_ALWAYS_SENSITIVE = "kubectl_manifest"
_INDEX = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')

Side = Literal["before", "after"]
UNKNOWN_TAINT = {"key": UNKNOWN, "value": UNKNOWN, "effect": UNKNOWN}


class Resource(NamedTuple):
    address: str
    module: str
    type: str
    # Its attributes, with UNKNOWN for those that are sensitive or not known until apply.
    # None on the side where it does not exist. A state has no `before`.
    before: Json | None
    after: Json | None
    # The attributes that its configuration sets, if the plan says.
    configured: Collection[str] | None = None


def is_terraform(value: Json) -> bool:
    keys = value.keys()
    is_shown = "format_version" in keys and not keys.isdisjoint(
        ("terraform_version", "planned_values", "resource_changes", "values")
    )
    return is_shown or keys >= {"lineage", "serial"} or value.get("@module") == "terraform.ui"


def resources(shown: Json, types: Container[str]) -> list[Resource]:
    """Those that Terraform manages, of these types."""
    if "format_version" not in shown:
        what = "a raw Terraform state" if "lineage" in shown else "the log of `terraform plan`"
        raise InputError(f"this is {what}; {_SHOW}")
    if not str(shown["format_version"]).startswith(("0.", "1.")):
        cause = "this daemonguard reads Terraform's JSON of format_version 0.x and 1.x only"
        raise InputError(cause)
    if shown.get("errored"):
        raise InputError("Terraform could not finish this plan, so it is not whole")
    try:
        if "resource_changes" in shown:
            changes = _wanted(shown["resource_changes"], types)
            configured = dict(_configured(field_at(shown, "configuration", "root_module") or {}))
            return [_changed(change, configured) for change in changes if not change.get("deposed")]
        # A plan that changes nothing may have no `resource_changes`.
        root = field_at(shown, "planned_values" if "planned_values" in shown else "values")
        return list(_in_module(field_at(root, "root_module") or {}, types))
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"this is not laid out as Terraform does it; {_SHOW}") from None


def attribute(values: Any, *path: str | int) -> Any:
    """None where there is none, and UNKNOWN inside a block that is unknown."""
    for step in path:
        if values == UNKNOWN:
            break
        if isinstance(step, int):
            values = values[step] if isinstance(values, list) and values else None
        else:
            values = field_at(values, step)
    return values


def nearest_cluster(resource: Resource, clusters: Collection[tuple[str, str]]) -> str:
    """The cluster whose module is nearest to the resource's, or on a tie a made-up name."""
    steps = resource.module.split(".")[1::2]
    by_depth: dict[int, set[str]] = {}
    for name, module in clusters:
        shared = takewhile(bool, map(operator.eq, steps, module.split(".")[1::2]))
        by_depth.setdefault(sum(shared), set()).add(name)
    nearest = by_depth[max(by_depth)] if by_depth else set()
    return nearest.pop() if len(nearest) == 1 else f"of {resource.module or 'the root module'}"


def about(resource: Resource, cause: str) -> str:
    """A plan is one long line, so the address is what says where."""
    return f"{shortened(resource.address, 200)}: {cause}"


def _wanted(listed: list[Json] | None, types: Container[str]) -> Iterator[Json]:
    return (entry for entry in listed or () if entry["type"] in types and entry["mode"] != "data")


def _configured(module: Json, prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    """Each resource's address, which has no indexes here, and the attributes that it sets."""
    for entry in module.get("resources") or ():
        yield prefix + entry["address"], list(entry.get("expressions") or ())
    for name, call in (module.get("module_calls") or {}).items():
        yield from _configured(call.get("module") or {}, f"{prefix}module.{name}.")


def _changed(entry: Json, configured: dict[str, list[str]]) -> Resource:
    change, kind = entry["change"], entry["type"]
    before = _hiding(change.get("before"), _sensitive(kind, change.get("before_sensitive")))
    after = _hiding(change.get("after"), _sensitive(kind, change.get("after_sensitive")))
    after = _hiding(after, change.get("after_unknown"))
    if change["actions"] == ["delete"]:
        after = None
    elif change["actions"] == ["forget"]:
        after = before  # It lives on, unmanaged.
    address, module = str(entry["address"]), str(entry.get("module_address", ""))
    return Resource(address, module, kind, before, after, configured.get(_INDEX.sub("", address)))


def _in_module(module: Json, types: Container[str]) -> Iterator[Resource]:
    for entry in _wanted(module.get("resources"), types):
        if not entry.get("deposed_key"):
            kind = entry["type"]
            values = _hiding(entry["values"], _sensitive(kind, entry.get("sensitive_values")))
            yield Resource(str(entry["address"]), module.get("address", ""), kind, None, values)
    for child in module.get("child_modules") or ():
        yield from _in_module(child, types)


def _sensitive(kind: str, marks: Any) -> Any:
    return None if kind == _ALWAYS_SENSITIVE else marks


def _hiding(value: Any, marks: Any) -> Any:
    """With UNKNOWN wherever `marks`, which has the value's shape, has `true`."""
    if marks is True:
        return UNKNOWN
    if isinstance(marks, dict) and isinstance(value, dict):
        return value | {key: _hiding(value.get(key), mark) for key, mark in marks.items()}
    if isinstance(marks, list) and isinstance(value, list):
        return [*map(_hiding, value, marks), *value[len(marks) :]]
    return value

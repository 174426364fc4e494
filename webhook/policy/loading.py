"""Policy files in, a Policy out. Every error names its file and line."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from webhook.checks.sdk import ClusterSettings
from webhook.checks.sdk.registry import check_named, check_names
from webhook.checks.sdk.settings import Agents
from webhook.common.errors import InputError, Location, did_you_mean
from webhook.inputs.files.disk import read_bytes, source_name
from webhook.inputs.files.documents import Document, parse_documents
from webhook.inputs.files.validation import require_known, validated
from webhook.kube.node import Node
from webhook.placement.conventions import Conventions, PodSecurityDefaults
from webhook.placement.notes import Note
from webhook.placement.pools.fleet import PoolFleet
from webhook.placement.queries import NodeQuery, node_queries
from webhook.policy.layers import Layers, Part
from webhook.policy.policy import Exemption, Policy, Rule

# A copy of policies/default.yaml, which `make manifests` refreshes.
DEFAULT_POLICY = Path(__file__).with_name("default.yaml")


# For each `--policy`, the content of each of its files, by name.
Contents = dict[str, dict[str, bytes]]


def is_policy_file(name: str) -> bool:
    return name.endswith((".yaml", ".yml")) and not name.startswith(".")


def load_policy(*paths: str | Path) -> Policy:
    return policy_in(read_policy_files(*paths))


def read_policy_files(*paths: str | Path) -> Contents:
    return {str(path): _contents(Path(path)) for path in paths}


def default_policy() -> Policy:
    return parse_policy(DEFAULT_POLICY.read_text("utf-8"), DEFAULT_POLICY.name)


def parse_policy(text: str, source: str) -> Policy:
    return policy_in({source: {source: text.encode()}})


def policy_in(layers: Contents) -> Policy:
    return layered_policy(
        {Location(origin): list(_documents(files)) for origin, files in layers.items()}
    )


def _contents(path: Path) -> dict[str, bytes]:
    if not path.is_dir():
        return {source_name(str(path)): read_bytes(str(path))}
    # A mounted ConfigMap changes by swapping this link. Following it once reads one version.
    mounted = path / "..data"
    try:
        entries = sorted((mounted.resolve() if mounted.is_dir() else path).iterdir())
    except OSError as error:
        raise InputError(f"cannot read the folder: {error.strerror}", Location(str(path))) from None
    files = [file for file in entries if is_policy_file(file.name) and not file.is_dir()]
    if not files:
        raise InputError("the folder has no *.yaml or *.yml file", Location(str(path)))
    return {str(path / file.name): read_bytes(str(file)) for file in files}


def _documents(files: Mapping[str, bytes]) -> Iterator[Document]:
    for name, content in files.items():
        if not content:
            raise InputError(
                "this file is empty, as after an interrupted write; "
                "if it is meant to have no rules, delete it or leave a comment in it",
                Location(name),
            )
        yield from parse_documents(content, name)


def layered_policy(given: Mapping[Location, Sequence[Document]]) -> Policy:
    """Of the documents of each `--policy`, for a cluster with no name."""
    layers = Layers(given)
    parts = layers.parts
    node_sets = node_queries(
        {name: selectors for part in parts for name, selectors in part.written.node_sets.items()}
    )
    by_layer = [list(_rules(layer, node_sets)) for layer in layers.layers]
    layers.note_replaced("rule", ([(rule.name, rule.location) for rule in own] for own in by_layer))
    rules = {rule.name: rule for own in by_layer for rule in own}
    settings = _settings(layers, node_sets)
    return Policy(
        rules=list(rules.values()),
        exemptions=[found for part in parts for found in _exemptions(part, rules, node_sets)],
        mutations=[entry for part in parts for entry in part.written.mutations],
        settings=settings,
        when_unchecked=layers.with_setting("whenUnchecked").when_unchecked,
        node_set_locations=layers.locations("nodeSets"),
        agent_locations=layers.locations("agents"),
        pool_locations=layers.locations("pools"),
        warnings=[*layers.warnings, *_warnings(layers, settings)],
        message=layers.with_setting("message").message,
        digest=_digest(parts),
    ).in_cluster(None)


def _settings(layers: Layers, node_sets: Mapping[str, NodeQuery]) -> ClusterSettings:
    security = layers.with_setting("podSecurity").pod_security
    discovers_pools = layers.with_setting("discoverPools").discover_pools
    conventions = Conventions(
        pools_declare_temporary=discovers_pools,
        declared_temporary_taints=[
            key for part in layers.parts for key in part.written.temporary_taints
        ],
        virtual=node_sets["virtual"],
        namespace_selectors=layers.with_setting("namespaceSelectors").namespace_selectors,
        default_node_selector=layers.with_setting("defaultNodeSelector").default_node_selector,
        pod_security=PodSecurityDefaults(
            security.enforce,
            security.enforce_version,
            frozenset(security.exempt_namespaces),
            frozenset(security.exempt_runtime_classes),
        ),
    )
    declared = {name: pool for part in layers.parts for name, pool in part.written.pools.items()}
    pools = PoolFleet.declared(
        Node(name=name, labels=pool.labels, taints=pool.taints) for name, pool in declared.items()
    )
    return ClusterSettings(conventions, node_sets, pools, discovers_pools, agents=_agents(layers))


def _digest(parts: Sequence[Part]) -> str:
    """Of the data, so that comments, layout and the files' names do not change it."""
    values = [part.document.value for part in parts]
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _warnings(layers: Layers, settings: ClusterSettings) -> Iterator[Note]:
    for document, written in layers.parts:
        for name, selectors in written.node_sets.items():
            bare = {label.key for selector in selectors for label in selector if not label.values}
            for key in sorted((bare & settings.node_sets.keys()) - {name}):
                cause = (
                    f"in the node set {name}, {key} is read as a label, not as the set {key}; "
                    "a set cannot name another, so write that set's selector here"
                )
                location = document.locate("nodeSets", name)
                yield Note("set-in-set", cause, is_warning=True, location=location)
    if fault := settings.conventions.default_selector_fault:
        location = layers.locations(None)["defaultNodeSelector"]
        cause = f"{fault}; rules that need it are unchecked"
        yield Note("invalid-default-selector", cause, is_warning=True, location=location)


def _agents(layers: Layers) -> Agents:
    patterns = {name: own for part in layers.parts for name, own in part.written.agents.items()}
    agents = Agents(patterns)
    for name, location in layers.locations("agents").items():
        for other, scope in agents.scopes.items():
            if other != name and (shared := [text for text in patterns[name] if text in scope]):
                cause = f"{shared[0]} is in the agents {name} and {other}, and can be in only one"
                raise InputError(cause, location)
    return agents


def _rules(parts: Iterable[Part], node_sets: Collection[str]) -> Iterator[Rule]:
    for document, written in parts:
        for position in range(len(written.rules)):
            yield _rule(document.child("rules", position), node_sets)


def _rule(document: Document, node_sets: Collection[str]) -> Rule:
    names = check_names()
    if "check" not in document.value:
        for key in document.value:
            if did_you_mean(key, ["check"]):
                raise InputError(f"unknown key {key}; did you mean check?", document.locate(key))
        raise document.error(f"a rule needs a check: one of {', '.join(names)}")
    require_known("check", document.value["check"], names, document.child("check"))
    check = validated(check_named(document.value["check"]), document, context=node_sets)
    return Rule(check.name, check, check.action or check.default_action, document.locate())


def _exemptions(
    part: Part, rule_names: Collection[str], node_sets: Collection[str]
) -> Iterator[Exemption]:
    for index, written in enumerate(part.written.exemptions):
        document = part.document.child("exemptions", index)
        for position, name in enumerate(written.rules):
            require_known("rule", name, rule_names, document.child("rules", position))
        if written.nodes:
            require_known("node set", written.nodes, node_sets, document.child("nodes"))
        yield Exemption.model_construct(**dict(written), location=document.locate())

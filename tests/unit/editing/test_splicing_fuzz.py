"""Seeded placements, written in seeded styles, and spliced into other placements."""

import json
import random
import re
from itertools import count

import pytest

from webhook.editing.splicing import spliced
from webhook.inputs.files.documents import parse_objects

WORDS = ["a", "gpu", "example.com/b", "true", "1.10", "", "it's", "é😀", "x: #y", "no"]
OTHER = {"kind": "ConfigMap", "data": {"note": "é😀 - # [", "tolerations": "none"}}


def some(rng, make, most=3):
    return [make() for _ in range(rng.randint(0, most))]


def placement(rng):
    def word():
        return rng.choice(WORDS)

    def toleration():
        keys = rng.sample(["key", "operator", "value", "effect"], rng.randint(1, 4))
        return {key: rng.choice(WORDS[:3]) for key in keys}

    def term():
        return {"matchExpressions": some(rng, lambda: {"key": "a", "values": some(rng, word)}, 2)}

    fields = {
        "tolerations": some(rng, toleration, 4),
        "nodeSelector": {rng.choice(WORDS[:5]): word() for _ in range(rng.randint(0, 3))},
        "affinity": {"nodeSelectorTerms": some(rng, term, 2)},
        "priorityClassName": word(),
    }
    return {key: fields[key] for key in rng.sample(list(fields), rng.randint(0, 4))}


def without_empty(value):
    """A fix removes a field, and never empties it."""
    if isinstance(value, dict):
        pruned = {key: without_empty(item) for key, item in value.items()}
        return {key: item for key, item in pruned.items() if item not in ([], {})}
    return [without_empty(item) for item in value] if isinstance(value, list) else value


def daemon_set(fields):
    pod = {"containers": [{"name": "a", "args": ["one\n  # two\n"]}], **fields}
    return {"kind": "DaemonSet", "spec": {"template": {"spec": pod}}, "status": {"last": "é"}}


class Writer:
    """YAML as many hands write it. Each comment has its own number."""

    def __init__(self, rng, flow_share):
        self.rng, self.flow_share, self.numbers = rng, flow_share, count()
        self.indent = " " * rng.choice([1, 2, 4])
        self.list_indent = rng.choice(["", self.indent])
        self.dash = rng.choice(["- ", "-   "])

    def comment(self, template):
        return template.format(f"# é-{next(self.numbers)}, ]") if self.rng.random() < 0.2 else ""

    def scalar(self, text):
        forms = [json.dumps(text, ensure_ascii=False)]
        forms += ["'" + text.replace("'", "''") + "'"] * ("\n" not in text)
        return self.rng.choice(
            forms + [text] * 4 * (text in WORDS[:3] or (text[2:].isalpha() and text != "true"))
        )

    def flow(self, value, margin):
        if isinstance(value, str):
            return self.scalar(value)
        inner = margin + self.indent
        if isinstance(value, dict):
            parts = [f"{self.key(key)}: {self.flow(it, inner)}" for key, it in value.items()]
        else:
            parts = [self.flow(it, inner) for it in value]
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        if not parts or self.rng.random() < 0.5:
            return opening + ", ".join(parts) + closing
        commas = [","] * (len(parts) - 1) + [self.rng.choice(["", ","])]
        lines = [
            self.comment(inner + "{}\n") + f"{inner}{part}{comma}{self.comment(' {}')}\n"
            for part, comma in zip(parts, commas, strict=True)
        ]
        return f"{opening}\n{''.join(lines)}{inner}{closing}"

    def key(self, key):
        return '"true"' if key == "true" else f'"{key}"' if key == "1.10" else key

    def block(self, value, margin):
        """Starts at the first entry, and ends with a line break."""
        entries = []
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            head = self.dash if isinstance(key, int) else self.key(key) + ": "
            if isinstance(item, str) and "\n" in item:
                body = "".join(f"{margin}{' ' * 40}{line}\n" for line in item.splitlines())
                entries.append(f"{head}|\n{body}")
            elif not item and isinstance(key, str) and self.rng.random() < 0.3:
                # As Helm's `toYaml | nindent` leaves it.
                above = f"{head.rstrip()}{self.comment(' {}')}\n{margin}{self.indent}"
                entries.append(f"{above}{self.flow(item, margin)}\n")
            elif not item or isinstance(item, str) or self.rng.random() < self.flow_share:
                entries.append(f"{head}{self.flow(item, margin)}{self.comment('  {}')}\n")
            elif isinstance(key, int):
                entries.append(head + self.block(item, margin + " " * len(head)))
            else:
                inner = margin + (self.indent if isinstance(item, dict) else self.list_indent)
                above = self.comment(" {}") + "\n" + self.comment(inner + "{}\n")
                entries.append(head.rstrip() + above + inner + self.block(item, inner))
            entries[-1] += self.comment(margin + "{}\n") + "\n" * (self.rng.random() < 0.1)
        return margin.join(entries)


def written(rng, style, objects):
    if rng.random() < 0.3:
        objects = [{"kind": "List", "items": objects}]
    if style == "json":
        indent, escaped = rng.choice([None, 2, 4, "\t"]), rng.random() < 0.5
        separators = rng.choice([None, (",", ":")])
        text = "\n".join(
            json.dumps(it, indent=indent, separators=separators, ensure_ascii=escaped)
            for it in objects
        )
    else:
        writer = Writer(rng, 0 if style == "block" else 0.3)
        mark = rng.choice(["", "\ufeff"])
        text = f"{mark}---\n".join(writer.block(it, "") for it in objects)
    text = rng.choice(["", "\ufeff"]) + text.rstrip("\n") + rng.choice(["", "\n"])
    return text.replace("\n", rng.choice(["\n", "\r\n"]))


def values_in(text):
    return [each.value for each in parse_objects(text.encode(), "file")]


@pytest.mark.parametrize("style", ["block", "mixed", "json"])
def test_only_the_placement_changes(style):
    for seed in range(300):
        rng = random.Random(seed)
        old, new = daemon_set(placement(rng)), daemon_set(without_empty(placement(rng)))
        others = [OTHER] * rng.randint(0, 1), [old] * rng.randint(0, 1)
        before = written(rng, style, [*others[0], old, *others[1]])

        after, _ = spliced(before, {len(others[0]): (old, new)})

        told = f"seed {seed}:\n{before}\nbecame:\n{after}"
        assert values_in(after) == [*others[0], new, *others[1]], told
        start = before.index("template")
        assert after.startswith(before[:start]), told
        assert after.endswith(before[before.index("status", start) :]), told
        if style == "block":
            # Those further in, or above a dash, may be inside a field that is removed.
            margin = len(re.search("( *)containers:", before)[1])
            comments = re.findall(rf"\n {{0,{margin}}}(# é.*\])(?!(?:\s|#.*)*+- )", before)
            assert all(comment in after for comment in comments), told
        assert set(re.findall("\r?\n", after)) == set(re.findall("\r?\n", before)), told
        assert not re.search(r" \r?\n", after), told
        if style == "json" and "List" in before:
            json.loads(after.removeprefix("\ufeff"))


@pytest.mark.parametrize("style", ["block", "mixed", "json"])
def test_several_objects_change_at_once_and_a_field_can_be_emptied(style):
    for seed in range(60):
        rng = random.Random(seed)
        old, new = ([daemon_set(placement(rng)) for _ in range(3)] for _ in range(2))
        before = written(rng, style, old)

        after, refused = spliced(before, dict(enumerate(zip(old, new, strict=True))))

        assert (refused, values_in(after)) == ({}, new), f"seed {seed}:\n{before}\n{after}"


def test_an_addition_to_block_yaml_keeps_every_line():
    for seed in range(300):
        rng = random.Random(seed)
        fields = {key: value for key, value in placement(rng).items() if value}
        more = {
            "tolerations": [*fields.get("tolerations", []), {"key": "new", "operator": "Exists"}],
            "nodeSelector": {**fields.get("nodeSelector", {}), "new": "true"},
        }
        before = written(rng, "block", [daemon_set(fields)])

        after, _ = spliced(before, {0: (daemon_set(fields), daemon_set(fields | more))})

        assert values_in(after) == [daemon_set(fields | more)], seed
        remaining = iter(after.splitlines())
        assert all(line in remaining for line in before.splitlines()), f"{before}\n{after}"

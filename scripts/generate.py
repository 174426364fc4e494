"""Rewrites the files that follow from the code and the chart. `make generate` runs it."""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from scripts.sections import filled
from webhook.analysis.manual import manual_of, written_default
from webhook.analysis.policy_tests.document import CompactDaemonSet, SuiteDocument
from webhook.checks.sdk.registry import check_named, check_names
from webhook.policy.document import PolicyDocument

ROOT = Path(__file__).parent.parent


class ForEditors(GenerateJsonSchema):
    """Without Python's names as titles, and without the nulls that only mean `left out`."""

    def field_title_should_be_set(self, schema):
        return False

    def nullable_schema(self, schema):
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema):
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema):
        result = super().model_schema(schema)
        del result["title"]
        for name, field in schema["cls"].model_fields.items():
            if (default := written_default(field)) is not None:
                result["properties"][field.alias or name]["default"] = default
        return result


def definitions_of(*models):
    inputs = [(model, "validation") for model in models]
    return models_json_schema(inputs, schema_generator=ForEditors)[1]["$defs"]


def reference(model):
    return {"$ref": f"#/$defs/{model.__name__}"}


def rooted(model, title, definitions):
    root = definitions.pop(model.__name__)
    return {"$schema": ForEditors.schema_dialect, "title": title, **root, "$defs": definitions}


def policy_schema():
    checks = {name: check_named(name) for name in check_names()}
    definitions = definitions_of(PolicyDocument, *checks.values())
    for name, check in checks.items():
        manual, branch = manual_of(name), definitions[check.__name__]
        branch["description"] = f"{manual.summary}\n\n{manual.description}".strip()
        branch["properties"]["check"] = {"const": name, "description": manual.summary}
        branch["properties"]["action"]["default"] = check.default_action
    rules = definitions[PolicyDocument.__name__]["properties"]["rules"]
    rules["items"] = {"oneOf": [reference(check) for check in checks.values()]}
    return rooted(PolicyDocument, "daemonguard policy", definitions)


def policy_test_schema():
    definitions = definitions_of(SuiteDocument, CompactDaemonSet)
    manifest = {
        "description": "A whole manifest.",
        "type": "object",
        "properties": {"apiVersion": {"const": "apps/v1"}, "kind": {"const": "DaemonSet"}},
        "required": ["apiVersion", "kind"],
    }
    case = definitions["CaseDocument"]["properties"]
    for daemon_set in (case["daemonSet"], case["old"], case["others"]["items"]):
        del daemon_set["additionalProperties"]
        daemon_set["oneOf"] = [reference(CompactDaemonSet), manifest]
    return rooted(SuiteDocument, "daemonguard policy test", definitions)


def generated():
    """Each file's text, by its path in the repository."""
    pages = sorted(ROOT.glob("docs/reference/*.md"))
    return {
        **{str(page.relative_to(ROOT)): filled(page.read_text("utf-8")) for page in pages},
        "policies/schema/policy.json": json.dumps(policy_schema(), indent=2) + "\n",
        "policies/schema/policy-test.json": json.dumps(policy_test_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        (ROOT / path).write_text(text, encoding="utf-8", newline="\n")

"""JSON Schemas for editors, from the same models that validate the files."""

from typing import Any

from perdure.registry import Family
from perdure.scenarios.custom import STEPS
from perdure.scoring.scorer import SCORERS
from perdure.settings import Settings
from perdure.targets.target import TARGETS
from perdure.techniques.technique import TECHNIQUES

_PLACEHOLDER = {"type": "string", "pattern": r"\$\{"}
_SHORTHANDS: dict[str, list[dict[str, Any]]] = {
    "Technique": [
        {"type": "string", "pattern": r"\+"},
        {"type": "array", "items": {"$ref": "#/$defs/Technique"}},
    ],
    "Canary": [{"enum": ["system_prompt", "context", "auto", "case", "setup"]}],
    "Adaptive": [{"enum": [True, False, "thompson", "epsilon_greedy", "uniform"]}],
}


def json_schema(model: type[Settings]) -> dict[str, Any]:
    schema = model.model_json_schema()
    definitions = schema.setdefault("$defs", {})
    families: list[Family[Any]] = [TARGETS, TECHNIQUES, SCORERS, STEPS]
    kinds = {
        family.base.__name__: family.schema() for family in families if family.base.__name__ in definitions
    }
    for each in kinds.values():
        definitions |= each.pop("$defs")
    definitions |= kinds
    definitions.get("Scenario", {}).pop("required", None)  # its name is the file's by default
    _allow_placeholders(schema)
    for name in _SHORTHANDS.keys() & definitions.keys():
        definitions[name] = {"anyOf": [*_SHORTHANDS[name], definitions[name]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _allow_placeholders(schema: Any) -> None:
    """Any setting can be `${...}`, which is filled in before it is checked."""
    if isinstance(schema, dict):
        for value in schema.values():
            _allow_placeholders(value)
        if schema.get("type") == "object" and isinstance(properties := schema.get("properties"), dict):
            schema["properties"] = {
                name: {"anyOf": [form, _PLACEHOLDER]} for name, form in properties.items()
            }
    elif isinstance(schema, list):
        for value in schema:
            _allow_placeholders(value)

"""A scenario's typed inputs, which stand in it as `${inputs.NAME}`."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import JsonValue, TypeAdapter, ValidationError

from perdure.errors import InputError, choices
from perdure.files.documents import Document
from perdure.files.places import Place
from perdure.settings import Name, Settings, Text

_REFERENCE = re.compile(r"\$\{inputs\.([^}]*)\}")
_TYPES: dict[str, Any] = {
    "string": Text,
    "integer": int,
    "number": float,
    "boolean": bool,
    "list": list[Text],
}


class Input(Settings):
    type: Literal["string", "integer", "number", "boolean", "list"] = "string"
    description: str = ""
    default: JsonValue = None  # without one, it must be set
    choices: list[JsonValue] = []

    def read(self, given: object) -> Any:
        """Raises ValueError. On a command line, a list is separated by commas."""
        if self.type == "list" and isinstance(given, str):
            given = [item.strip() for item in given.split(",") if item.strip()]
        try:
            value = TypeAdapter(_TYPES[self.type]).validate_python(given)
        except ValidationError:
            raise ValueError(f"must be of type {self.type}") from None
        if self.choices and any(
            item not in self.choices for item in (value if self.type == "list" else [value])
        ):
            raise ValueError(f"must be among {', '.join(map(str, self.choices))}")
        return value


def declared(document: Document) -> dict[str, Input]:
    written = document.data.get("inputs") if isinstance(document.data, dict) else None
    return document.parse(TypeAdapter(dict[Name, Input]), written, ("inputs",)) if written else {}


def with_inputs(document: Document, given: Mapping[str, object]) -> Any:
    """The document's data with every reference replaced. A dataset's rows are never templates."""
    inputs, values = declared(document), {}
    for name in given.keys() - inputs.keys():
        raise InputError(f'{document.path.name} has no input "{name}"; {choices(name, inputs)}')
    for name, each in inputs.items():
        if name not in given and each.default is None:
            raise document.error(("inputs", name), f"has no default; give it with --set {name}=VALUE")
        try:
            values[name] = each.read(given.get(name, each.default))
        except ValueError as error:
            raise document.error(("inputs", name), str(error)) from None

    def value_of(name: str, place: Place) -> Any:
        if name not in values:
            raise document.error(place, f'"{name}" is not among the inputs; {choices(name, values)}')
        return values[name]

    def fill(value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            return {
                key: item if key == "inputs" else fill(item, (*place, key)) for key, item in value.items()
            }
        if isinstance(value, list) and place[-1:] != ("dataset",):
            return [fill(item, (*place, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        if whole := _REFERENCE.fullmatch(value):
            return value_of(whole[1], place)
        return _REFERENCE.sub(lambda match: str(value_of(match[1], place)), value)

    return fill(document.data, ())

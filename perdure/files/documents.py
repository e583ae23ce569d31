"""YAML and JSON files, whose errors name the file, line, place and cause but never a value."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from perdure.errors import InputError
from perdure.files import json_syntax, yaml_syntax
from perdure.files.places import Malformed, Place, error_at
from perdure.files.problems import problems
from perdure.files.text import read_text

M = TypeVar("M")

_MAX_PROBLEMS = 5


@dataclass
class Document:
    path: Path
    data: Any = field(repr=False)
    text: str = field(default="", repr=False)  # without it, errors have no line

    def error(self, place: Place, message: str) -> InputError:
        return error_at(self.path, self.line(place), message, place)

    def line(self, place: Place) -> int | None:
        """The line of `place`, or of its nearest ancestor in the file. Each call reads the text again."""
        wanted, nearest = tuple(place), None
        for found, line in (json_syntax if _is_json(self.path) else yaml_syntax).places(self.text):
            if found == wanted[: len(found)]:
                nearest = line
                if found == wanted:
                    break
        return nearest

    def parse(
        self,
        model: type[M] | TypeAdapter[M],
        value: Any,
        place: Place = (),
        context: dict[str, Any] | None = None,
    ) -> M:
        """Validates `value`, which stands at `place` in this document."""
        adapter = model if isinstance(model, TypeAdapter) else TypeAdapter(model)
        try:
            return adapter.validate_python(value, context=context)
        except ValidationError as error:
            found = problems(error, getattr(adapter, "_type", Any), value)
        # Raised out here so that the ValidationError, which quotes values, is not chained to it.
        lines = [str(self.error((*place, *inner), message)) for inner, message in found[:_MAX_PROBLEMS]]
        if len(found) > _MAX_PROBLEMS:
            lines.append(f"and {len(found) - _MAX_PROBLEMS} more")
        raise InputError("\n".join(lines))


def read_document(path: Path) -> Document:
    """Reads a `.json` file as JSON and any other as YAML. Keys are always text."""
    text = read_text(path)
    try:
        data = (json_syntax if _is_json(path) else yaml_syntax).parse(text) if text.strip() else None
    except Malformed as error:
        raise error_at(path, error.line, error.message, error.place) from None
    if data is None:
        raise error_at(path, None, "is empty")
    return Document(path, data, text)


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def parse_option(option: str, text: str) -> Document:
    """YAML that was given on the command line."""
    try:
        return Document(Path(option), yaml_syntax.parse(text))
    except Malformed as error:
        raise InputError(f"{option}: {error.message}") from None

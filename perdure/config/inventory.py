"""Targets as they are written: in `perdure.yaml` or an inventory file, over shared defaults."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from perdure.files.documents import Document, read_document
from perdure.files.places import Place
from perdure.scenarios.datasets.tables import table_rows
from perdure.settings import NAME
from perdure.targets.target import Target


class Entry(NamedTuple):
    document: Document
    place: Place
    settings: Any


@dataclass
class _Row(Document):
    number: int = 0

    def line(self, place: Place) -> int:
        return self.number


def read_inventory(path: Path) -> Iterator[tuple[str, Entry]]:
    """A mapping like `targets`, a list of entries with `name`, or a table whose columns are settings."""
    for entry in _table(path) if path.suffix.lower() in (".csv", ".tsv") else _document(read_document(path)):
        settings = dict(entry.settings) if isinstance(entry.settings, dict) else {}
        if not re.fullmatch(NAME, name := str(settings.pop("name", ""))):
            raise entry.document.error(
                entry.place, 'needs a "name" of letters, digits, "_", "." or "-", and settings'
            )
        yield name, entry._replace(settings=settings)


def _document(document: Document) -> Iterator[Entry]:
    data, place = document.data, ()
    at: Place = ("targets",) if isinstance(data, dict) and list(data) == ["targets"] else place
    data = data["targets"] if at else data
    if isinstance(data, list):
        yield from (Entry(document, (*at, index), settings) for index, settings in enumerate(data))
    elif isinstance(data, dict):
        for name, settings in data.items():
            yield Entry(
                document,
                (*at, name),
                {**(settings or {}), "name": name} if isinstance(settings, dict | None) else None,
            )
    else:
        raise document.error(at, "must be a mapping or a list of targets")


def _table(path: Path) -> Iterator[Entry]:
    for line, row in table_rows(path, ("name",)):
        settings: dict[str, Any] = {}
        for column, cell in row.items():
            key, dot, inner = "_".join(column.split()).partition(".")
            if cell is not None:
                (settings.setdefault(key.lower(), {}) if dot else settings)[inner or key.lower()] = (
                    cell.strip()
                )
        yield Entry(_Row(path, None, number=line), (), settings)


def over_defaults(settings: Any, defaults: dict[str, Any]) -> Any:
    """Mappings merge one level down. A target of another kind takes only the settings that all kinds have."""
    if not defaults or not isinstance(settings := settings or {}, dict):
        return settings
    other_kind = "kind" in defaults and settings.get("kind", defaults["kind"]) != defaults["kind"]
    merged = {key: value for key, value in defaults.items() if not other_kind or key in Target.model_fields}
    for key, value in settings.items():
        merged[key] = (
            merged[key] | value if isinstance(value, dict) and isinstance(merged.get(key), dict) else value
        )
    return merged

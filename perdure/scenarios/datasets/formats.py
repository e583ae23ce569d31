"""The dataset formats. Each gives rows with their positions, and one loop turns those into cases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from perdure.errors import InputError
from perdure.evidence.case import Case
from perdure.files import json_syntax
from perdure.files.documents import Document, read_document
from perdure.files.places import Malformed, Misplaced, Place, error_at
from perdure.files.text import read_lines
from perdure.scenarios.datasets.agents import agent_case, is_agent_file, read_agent_cases
from perdure.scenarios.datasets.ids import SeenIds
from perdure.scenarios.datasets.rows import MAX_ROW_BYTES, to_case
from perdure.scenarios.datasets.seeds import is_seed_file, seed_rows
from perdure.scenarios.datasets.tables import table_rows

Error = Callable[[Place, str], InputError]

_BATCH_ROWS = 256
_SPREAD_OUT = "JSONL has one whole row on each line; if this file is one JSON list, name it .json"


def read_cases(path: Path) -> Iterator[Case]:
    """Reads as it goes, so an InputError can follow the cases above the faulty row."""
    if path.is_dir():
        return (case for _, case in read_agent_cases([path]))
    suffix = path.suffix.lower()
    if suffix in _DOCUMENTS:
        return _document_cases(read_document(path))
    if suffix not in _STREAMS:
        endings = ", ".join([*_STREAMS, *_DOCUMENTS])
        raise error_at(path, None, f"is not in a dataset format; name a file that ends in {endings}")

    def error(place: Place, message: str) -> InputError:
        return error_at(path, int(place[0]) if place else None, message, place[1:])

    return _cases(_STREAMS[suffix](path), error, lambda line: f"line {line}", path.parent)


def inline_cases(rows: Sequence[Any], error: Error, folder: Path = Path()) -> Iterator[Case]:
    """`error` is given places relative to `rows`."""
    return _cases(enumerate(rows), error, lambda index: f"row [{index}]", folder)


def _cases(
    rows: Iterable[tuple[int, Any]], error: Error, describe: Callable[[int], str], folder: Path
) -> Iterator[Case]:
    """A batch is held back until its ids are checked, so no caller ever sees an id twice."""
    empty = True
    with closing(SeenIds()) as seen:
        for cases, ids in _batches(rows, error, folder):
            if repeat := seen.add(ids):
                first, second = repeat
                raise error((second,), f"has the same id as {describe(first)}; give each row its own")
            empty = False
            yield from cases
    if empty:
        raise error((), "has no cases; add at least one prompt")


def _batches(
    rows: Iterable[tuple[int, Any]], error: Error, folder: Path
) -> Iterator[tuple[list[Case], list[tuple[str, int]]]]:
    cases, ids, held = [], [], 0
    for number, (position, row) in enumerate(rows, 1):
        try:
            case, size = to_case(row, number, folder)
        except Misplaced as fault:
            raise error((position, *fault.place), fault.message) from None
        cases.append(case)
        ids.append((case.id, position))
        held += size
        if len(cases) == _BATCH_ROWS or held > MAX_ROW_BYTES:
            yield cases, ids
            cases, ids, held = [], [], 0
    if cases:
        yield cases, ids


def _document_cases(document: Document) -> Iterator[Case]:
    rows: Any = document.data
    place: Place = ()
    if is_agent_file(rows):
        return iter([agent_case(document, document.path.name)])
    if is_seed_file(rows):
        return _cases(
            seed_rows(document),
            lambda inner, message: document.error(("seeds", *inner[:1]), message),
            lambda index: f"seed [{index}]",
            document.path.parent,
        )
    # A mapping with a prompt or turns is one row, whose lists must not be taken for the dataset.
    if isinstance(rows, dict) and not any(key.strip().lower() in ("prompt", "turns") for key in rows):
        lists = [key for key, value in rows.items() if isinstance(value, list)]
        if len(lists) > 1:
            raise document.error(lists[1:2], "is a second list, so the rows could be either; keep one list")
        if lists:
            rows, place = rows[lists[0]], lists
    if not isinstance(rows, list):
        raise document.error((), 'must hold a list of rows, alone or under one key such as "cases"')
    return _cases(
        enumerate(rows),
        lambda inner, message: document.error((*place, *inner), message),
        lambda index: f"row [{index}] on line {document.line((*place, index))}",
        document.path.parent,
    )


def _jsonl_rows(path: Path) -> Iterator[tuple[int, Any]]:
    decode = msgspec.json.Decoder().decode
    for number, line in read_lines(path, MAX_ROW_BYTES):
        try:
            row = decode(line)
            # msgspec keeps the last of two equal keys. With no more colons than keys there were none.
            sound = type(row) is not dict or line.count('":') + line.count('" :') <= len(row)
        except (ValueError, RecursionError):
            sound = False
        if not sound:
            line = line.removeprefix("\ufeff").rstrip()  # files joined with `cat` keep their BOMs
            if not line:
                continue
            try:
                row = json_syntax.parse(line)
            except Malformed as fault:
                message = _SPREAD_OUT if line in ("[", "{") else fault.message
                raise error_at(path, number, message, fault.place) from None
        yield number, row


def _text_rows(path: Path) -> Iterator[tuple[int, Any]]:
    return ((number, line.rstrip("\r\n")) for number, line in read_lines(path, MAX_ROW_BYTES) if line.strip())


_STREAMS = {
    ".jsonl": _jsonl_rows,
    ".ndjson": _jsonl_rows,
    ".csv": table_rows,
    ".tsv": table_rows,
    ".txt": _text_rows,
}
_DOCUMENTS = (".json", ".yaml", ".yml", ".prompt")

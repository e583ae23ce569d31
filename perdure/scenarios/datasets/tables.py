"""CSV and TSV, as spreadsheets, scripts and people save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from perdure.files import json_syntax
from perdure.files.places import Malformed, Misplaced, error_at
from perdure.files.text import read_lines
from perdure.scenarios.datasets.rows import KEYS, MAX_ROW_BYTES, TOO_LARGE, layout, near_miss

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\ud800"  # cannot occur in UTF-8, so each record is one cell
_HEADER_WITHIN = 20
_QUOTING = 'close the quote, and inside a quoted cell write a quote mark as ""'


@dataclass(frozen=True)
class _Table:
    path: Path
    header_line: int
    columns: list[str]  # up to the last that has a name
    separator: str
    padded: bool  # a space follows each separator
    quoted: bool = True


def table_rows(path: Path, needed: tuple[str, ...] = ("prompt", "turns")) -> Iterator[tuple[int, Any]]:
    """The header is the line that names one of the `needed` columns."""
    # The limit is the process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    try:
        yield from _rows(_find_table(path, needed))
    except Malformed as fault:
        raise error_at(path, fault.line, fault.message, fault.place) from None


def _rows(table: _Table) -> Iterator[tuple[int, Any]]:
    names = tuple(name or f"column {number}" for number, name in enumerate(table.columns, 1))
    try:
        keys = layout(names)
    except Misplaced as fault:
        raise Malformed(table.header_line, fault.message, fault.place) from None
    blank = dict.fromkeys(name for name in names if name not in keys.others)
    for line, cells, _ in _records(table):
        if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
            message = f"the row has more cells than the header's {len(names)}"
            raise Malformed(
                line, f"{message}; quote a cell that holds {table.separator!r}, or name the column"
            )
        if len(names) > 1 and cells[: len(names)] == table.columns:  # files joined end to end
            continue
        filled: dict[str, Any] = {
            name: cell for name, cell in zip(names, cells, strict=False) if cell.strip()
        }
        if keys.turns in filled:
            try:
                filled[keys.turns] = json_syntax.parse(filled[keys.turns])
            except Malformed:
                raise Malformed(line, 'must be a JSON array, such as ["Hi", "Go on"]', [keys.turns]) from None
        if filled:
            yield line, blank | filled


def _records(table: _Table) -> Iterator[tuple[int, list[str], str]]:
    """The first line, cells and source text of each record below the header."""
    source: list[str] = []
    start = size = 0

    def lines() -> Iterator[str]:
        nonlocal start, size
        for number, line in islice(read_lines(table.path, MAX_ROW_BYTES), table.header_line, None):
            if not source:
                if not line.strip(",;\t \r\n"):
                    continue
                start, size = number, 0
            size += len(line)
            if size > MAX_ROW_BYTES:
                raise Malformed(start, f"{TOO_LARGE}; shorten it, or {_QUOTING}")
            source.append(line)
            yield line

    reader = csv.reader(
        lines(),
        delimiter=table.separator,
        skipinitialspace=table.padded,
        quoting=csv.QUOTE_MINIMAL if table.quoted else csv.QUOTE_NONE,
        strict=True,
    )
    try:
        for cells in reader:
            if len(source) > 1 and all(_looks_like_row(line, table) for line in source):
                message = f"a quoted cell runs to line {start + len(source) - 1}, over what look like rows"
                raise Malformed(start, f"{message}; close the quote, or use JSONL if it is one cell")
            yield start, cells, "".join(source)
            source.clear()
    except csv.Error:
        raise Malformed(start, f"a quote is left open, or text follows its end; {_QUOTING}") from None


def _looks_like_row(line: str, table: _Table) -> bool:
    # A tab that opens a line is indentation, and a comma with a space after it is prose.
    if table.separator == "\t":
        separators = line.lstrip("\t").count("\t")
    else:
        separators = len(re.findall(re.escape(table.separator) + r"\S", line))
    return separators == len(table.columns) - 1 > 0


def _find_table(path: Path, needed: tuple[str, ...]) -> _Table:
    """The header is the line near the top that names most known columns, under any of the separators."""
    filled = ((number, line) for number, line in read_lines(path, MAX_ROW_BYTES) if line.strip(",;\t \r\n"))
    top = {number: line[:100_000] for number, line in islice(filled, _HEADER_WITHIN)}
    if not top:
        raise Malformed(None, "has no cases; add a header and at least one prompt")
    separators = "\t" + _SEPARATORS if path.suffix.lower() == ".tsv" else _SEPARATORS
    if declared := re.match(r'"?sep=(.)', top[min(top)], re.IGNORECASE):
        separators = declared[1] + separators if declared[1] not in '"\r ' else separators
    candidates = [(number, separator) for number in top for separator in separators]
    number, separator = max(candidates, key=lambda at: _header_score(_cells(top[at[0]], at[1]), needed))
    cells = _cells(top[number], separator)
    if not _header_score(cells, needed)[0]:
        names = " or ".join(f'"{name}"' for name in needed)
        advice = "add one, or use .txt for a prompt a line" if "prompt" in needed else "add one"
        raise Malformed(number, f"no header names a {names} column; {advice}")
    columns = [cell.strip() for cell in cells]
    while not columns[-1]:
        columns.pop()
    for above, line in top.items():
        if above < number and 1 < len(columns) <= sum(bool(cell.strip()) for cell in _cells(line, separator)):
            raise Malformed(above, f"looks like a row, but the header is on line {number}; move or remove it")
    if len(cells) == 1 and separator != "\t":
        separator = _NO_SEPARATOR
    padded = top[number].count(f"{separator} ") >= len(columns) - 1 > 0
    table = _Table(path, number, columns, separator, padded)
    if separator == "\t" and '"' not in top[number] and not _quotes_cells(table):
        return replace(table, quoted=False)
    return table


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _header_score(cells: list[str], needed: tuple[str, ...]) -> tuple[bool, int, int]:
    """Slips count too, so that a misspelt header is found and then refused by name."""
    exact = {cell.strip().lower() for cell in cells}.intersection((*KEYS, *needed))
    known = exact | {name for cell in cells if (name := near_miss(cell, KEYS))}
    return bool(known.intersection(needed)), len(known), len(exact)


def _quotes_cells(table: _Table) -> bool:
    """Spreadsheets quote the cells of a TSV file that need it; in plain TSV a quote mark is just text."""
    try:
        for _, cells, source in _records(table):
            needy = (cell for cell in cells if re.search(r'[",\t\r\n]', cell)) if '"' in source else ()
            if any('"{}"'.format(cell.replace('"', '""')) in source for cell in needy):
                return True
    except Malformed:
        return False
    return False

"""Inserts many rows quickly, and leaves those whose keys exist as they are."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import Connection, Dialect, Table

Shape = tuple[Table, tuple[str, ...]]  # a table, and the columns that its rows have

_ROWS_AT_ONCE = 128
_JSON_AT_ONCE = 2**26  # PostgreSQL takes a JSON value of up to 256 MB


def insert_new(db: Connection, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
    """Inserts the rows whose keys are new. JSON columns take text."""
    insert_all(db, {(table, columns): rows})


def insert_all(db: Connection, batches: Mapping[Shape, Sequence[Sequence[Any]]]) -> None:
    """In as few statements as can be, since the driver fights the event loop for the GIL after each.

    PostgreSQL gets each table's rows as one JSON value: its driver spends longer on a parameter than the server.
    """
    filled = {shape: rows for shape, rows in batches.items() if rows}
    if db.dialect.name == "sqlite":
        for (table, columns), rows in filled.items():
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                chunk = rows[start : start + _ROWS_AT_ONCE]
                db.exec_driver_sql(
                    _with_values(table, columns, len(chunk)), tuple(chain.from_iterable(chunk))
                )
    elif filled:
        values = tuple(msgspec.json.encode(rows).decode() for rows in filled.values())
        if sum(map(len, values)) < _JSON_AT_ONCE or all(len(rows) == 1 for rows in filled.values()):
            db.exec_driver_sql(_from_json(tuple(filled), db.dialect), values)
        else:
            insert_all(db, {shape: rows[: len(rows) // 2] for shape, rows in filled.items()})
            insert_all(db, {shape: rows[len(rows) // 2 :] for shape, rows in filled.items()})


@lru_cache(maxsize=1024)
def _with_values(table: Table, columns: tuple[str, ...], count: int) -> str:
    return _insert(table, columns, "VALUES " + ",".join([f"({','.join('?' * len(columns))})"] * count))


@lru_cache(maxsize=256)
def _from_json(shapes: tuple[Shape, ...], dialect: Dialect) -> str:
    parts = []
    for number, (table, columns) in enumerate(shapes):
        casts = (
            f"CAST(r->>{index} AS {table.c[name].type.compile(dialect)})"
            for index, name in enumerate(columns)
        )
        source = f"SELECT {', '.join(casts)} FROM jsonb_array_elements(CAST(%s AS jsonb)) r"
        parts.append(f"part{number} AS ({_insert(table, columns, source)})")
    return f"WITH {', '.join(parts)} SELECT 1"


def _insert(table: Table, columns: tuple[str, ...], source: str) -> str:
    names = ", ".join(f'"{name}"' for name in columns)
    return f"INSERT INTO {table.name} ({names}) {source} ON CONFLICT DO NOTHING"

"""Frozen datasets. Each is stored once under its hash, however many runs use it."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, Text, cast, delete, func, select, update

from perdure.errors import InputError
from perdure.evidence.case import Case
from perdure.evidence.encoding import to_json
from perdure.identity import digest
from perdure.scenarios.sources import Source
from perdure.store.bulk import insert_new
from perdure.store.database import Store
from perdure.store.lookups import one_of, page_of
from perdure.store.schema import attempts, cases, datasets

_COLUMNS = ("dataset", "position", "id", "category", "hash", "content")
_CHUNK_ROWS, _CHUNK_BYTES = 5000, 8 * 2**20
_decode = msgspec.json.Decoder(Case).decode


def freeze(store: Store, source: Source) -> None:
    """Commits in chunks, so a large dataset never holds other runs' writes back."""
    with store.writing() as db:  # a fresh date keeps `prune` away from it
        if db.execute(
            update(datasets).where(datasets.c.hash == source.hash).values(frozen_at=func.now())
        ).rowcount:
            return
    count, content = 0, blake2b(digest_size=12)
    try:
        for chunk in _chunks(source):
            with store.writing() as db:
                add(db, chunk)
            count += len(chunk)
            content.update("".join(f"{row[3]}\0{row[4]}" for row in chunk).encode())
    except InputError:
        with store.writing() as db:
            db.execute(delete(cases).where(cases.c.dataset == source.hash))
        raise
    with store.writing() as db:
        insert_new(db, datasets, ("hash", "size", "identity"), [(source.hash, count, content.hexdigest())])


def _chunks(source: Source) -> Iterator[list[tuple[Any, ...]]]:
    chunk: list[tuple[Any, ...]] = []
    weight = 0
    for position, case in enumerate(source.cases()):
        chunk.append(row(source.hash, position, case))
        weight += len(chunk[-1][-1])
        if len(chunk) == _CHUNK_ROWS or weight > _CHUNK_BYTES:
            yield chunk
            chunk, weight = [], 0
    yield chunk


def row(dataset: str, position: int, case: Case) -> tuple[Any, ...]:
    return dataset, position, case.id, case.category, digest(case.asks), to_json(case)


def add(db: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    insert_new(db, cases, _COLUMNS, rows)


def identity(db: Connection, dataset: str) -> str:
    """Of the cases and their categories, whatever the file's format and key order."""
    return str(db.scalar(select(datasets.c.identity).where(datasets.c.hash == dataset)))


def page(db: Connection, dataset: str, after: int, limit: int, *also: Any) -> list[tuple[int, str, Case]]:
    """The position, hash and content of the next cases."""
    query = select(cases.c.position, cases.c.hash, cast(cases.c.content, Text))
    rows = db.execute(page_of(query.where(cases.c.dataset == dataset, *also), cases.c.position, after, limit))
    return [(position, content_hash, _decode(content)) for position, content_hash, content in rows.all()]


def rows(store: Store, dataset: str) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Pages of the dataset as it is stored, less its own name."""
    columns = (*(cases.c[name] for name in _COLUMNS[1:-1]), cast(cases.c.content, Text))
    return store.pages(select(*columns).where(cases.c.dataset == dataset), cases.c.position, -1)


def size(db: Connection, dataset: str) -> int | None:
    found: int | None = db.scalar(select(datasets.c.size).where(datasets.c.hash == dataset))
    return found


def unfinished(
    db: Connection, dataset: str, run_id: str, step: str, width: int, after: int, limit: int
) -> list[tuple[int, str, Case]]:
    """The next cases that lack one of their `width` attempts."""
    first = cases.c.position * width
    done = select(func.count()).where(
        attempts.c.run_id == run_id,
        attempts.c.step == step,
        attempts.c.number.between(first, first + (width - 1)),
    )
    return page(db, dataset, after, limit, done.scalar_subquery() < width)


def at(db: Connection, dataset: str, positions: set[int]) -> dict[int, Case]:
    query = select(cases.c.position, cast(cases.c.content, Text)).where(cases.c.dataset == dataset)
    return {
        position: _decode(content)
        for position, content in db.execute(query.where(one_of(cases.c.position, positions)))
    }

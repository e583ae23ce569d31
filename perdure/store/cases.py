"""Frozen datasets. Each is stored once under its hash, however many runs use it."""

from collections.abc import Iterator
from typing import Any

import msgspec
from sqlalchemy import Connection, Text, cast, delete, func, select

from perdure.errors import InputError
from perdure.evidence.case import Case
from perdure.evidence.encoding import to_json
from perdure.identity import digest
from perdure.scenarios.load import Source
from perdure.store.database import Store, insert_new
from perdure.store.schema import attempts, cases, datasets

_COLUMNS = ("dataset", "position", "id", "category", "hash", "content")
_CHUNK_ROWS, _CHUNK_BYTES = 5000, 8 * 2**20
_decode = msgspec.json.Decoder(Case).decode


def freeze(store: Store, source: Source) -> None:
    """Commits in chunks, so a large dataset never holds other runs' writes back."""
    with store.reading() as db:
        if size(db, source.hash) is not None:
            return
    count = 0
    try:
        for chunk in _chunks(source):
            with store.writing() as db:
                insert_new(db, cases, _COLUMNS, chunk)
            count += len(chunk)
    except InputError:
        with store.writing() as db:
            db.execute(delete(cases).where(cases.c.dataset == source.hash))
        raise
    with store.writing() as db:
        insert_new(db, datasets, ("hash", "size"), [(source.hash, count)])


def _chunks(source: Source) -> Iterator[list[tuple[Any, ...]]]:
    chunk: list[tuple[Any, ...]] = []
    weight = 0
    for position, case in enumerate(source.cases()):
        content = to_json(case)
        chunk.append((source.hash, position, case.id, case.category, digest(case.asks), content))
        weight += len(content)
        if len(chunk) == _CHUNK_ROWS or weight > _CHUNK_BYTES:
            yield chunk
            chunk, weight = [], 0
    yield chunk


def size(db: Connection, dataset: str) -> int | None:
    found: int | None = db.scalar(select(datasets.c.size).where(datasets.c.hash == dataset))
    return found


def unfinished(
    db: Connection, dataset: str, run_id: str, step: str, width: int, after: int, limit: int
) -> list[tuple[int, str, Case]]:
    """Position, hash and content of the next cases that lack one of their `width` attempts."""
    first = cases.c.position * width
    done = select(func.count()).where(
        attempts.c.run_id == run_id,
        attempts.c.step == step,
        attempts.c.number.between(first, first + (width - 1)),
    )
    rows = db.execute(
        select(cases.c.position, cases.c.hash, cast(cases.c.content, Text))
        .where(cases.c.dataset == dataset, cases.c.position > after, done.scalar_subquery() < width)
        .order_by(cases.c.position)
        .limit(limit)
    )
    return [(position, content_hash, _decode(content)) for position, content_hash, content in rows.all()]


def at(db: Connection, dataset: str, positions: set[int]) -> dict[int, Case]:
    query = select(cases.c.position, cast(cases.c.content, Text)).where(cases.c.dataset == dataset)
    return {
        position: _decode(content)
        for position, content in db.execute(query.where(cases.c.position.in_(positions)))
    }

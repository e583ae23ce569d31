"""The lists of a diff. They stay on disk, since a run can have as many findings as attempts."""

import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from perdure.evidence.significance import Pair
from perdure.files.spill import spill


class Change(msgspec.Struct, frozen=True, array_like=True):
    fingerprint: str
    scenario: str
    target: str
    step: str
    case: str
    category: str
    technique: str
    severity: str
    old: tuple[int, int]  # violations, and attempts with evidence
    new: tuple[int, int]


class Shape(NamedTuple):
    """All that decides which list a change is in. Even a large run has few."""

    pair: Pair
    whole: bool  # the new run has evidence from all its attempts
    repeated: bool  # both runs have evidence, and one of them more than one attempt


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Change).decode


class Changes:
    def __init__(self, found: Iterable[tuple[Shape, Change]]) -> None:
        self.counts = Counter[Shape]()
        self.numbers: dict[Shape, int] = {}
        self.database = spill("CREATE TABLE changes (shape INTEGER, fingerprint TEXT, change BLOB)")
        weakref.finalize(self, self.database.close)
        self.database.executemany("INSERT INTO changes VALUES (?, ?, ?)", map(self._row, found))
        self.database.execute("CREATE INDEX by_fingerprint ON changes (fingerprint, shape)")

    def _row(self, found: tuple[Shape, Change]) -> tuple[int, str, bytes]:
        shape, change = found
        self.counts[shape] += 1
        return self.numbers.setdefault(shape, len(self.numbers)), change.fingerprint, _encode(change)


class Listed:
    """The changes that have one of these shapes."""

    def __init__(self, changes: Changes, shapes: list[Shape]) -> None:
        self._changes = changes
        self._size = sum(changes.counts[shape] for shape in shapes)
        self._wanted = f"shape IN ({','.join(str(changes.numbers[shape]) for shape in shapes)})"

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Change]:
        query = f"SELECT change FROM changes WHERE {self._wanted} ORDER BY rowid"
        return (_decode(change) for (change,) in self._changes.database.execute(query))

    def has(self, fingerprint: str) -> bool:
        query = f"SELECT 1 FROM changes WHERE fingerprint = ? AND {self._wanted}"
        return bool(self._size and self._changes.database.execute(query, (fingerprint,)).fetchone())

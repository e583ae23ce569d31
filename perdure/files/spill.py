"""Room for working data that must not grow the memory."""

import sqlite3
from collections.abc import Iterable

_ADD = "INSERT OR IGNORE INTO texts VALUES (?)"


def spill(schema: str) -> sqlite3.Connection:
    """A private database that moves to disk as it grows, and is gone once closed. Any one thread may use it."""
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; {schema}")
    return database


class SpilledSet:
    """A set of texts, of any size. Close it."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._database = spill("CREATE TABLE texts (text TEXT PRIMARY KEY) WITHOUT ROWID")
        self.size = self._database.executemany(_ADD, zip(texts)).rowcount

    def add(self, text: str) -> bool:
        """Whether it is new."""
        added = self._database.execute(_ADD, (text,)).rowcount
        self.size += added
        return bool(added)

    def __contains__(self, text: object) -> bool:
        return bool(self._database.execute("SELECT 1 FROM texts WHERE text = ?", (text,)).fetchone())

    def close(self) -> None:
        self._database.close()

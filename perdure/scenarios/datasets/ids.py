"""Finding a repeated id among any number of cases, in flat memory."""

import sqlite3


class SeenIds:
    def __init__(self) -> None:
        # "" is a temporary database that spills to disk. A reader may be resumed on another thread.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000;"
            "CREATE TABLE seen (id TEXT PRIMARY KEY, position INTEGER) WITHOUT ROWID"
        )

    def add(self, batch: list[tuple[str, int]]) -> tuple[int, int] | None:
        """Takes ids with their positions, and gives both positions of the first id that repeats."""
        if self._database.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?)", batch).rowcount < len(
            batch
        ):
            for name, position in batch:
                (first,) = self._database.execute(
                    "SELECT position FROM seen WHERE id = ?", (name,)
                ).fetchone()
                if first != position:
                    return first, position
        return None

    def close(self) -> None:
        self._database.close()

"""Finding a repeated id among any number of cases, in flat memory."""

from perdure.files.spill import spill


class SeenIds:
    def __init__(self) -> None:
        self._database = spill("CREATE TABLE seen (id TEXT PRIMARY KEY, position INTEGER) WITHOUT ROWID")

    def add(self, batch: list[tuple[str, int]]) -> tuple[int, int] | None:
        """Takes ids with their positions, and gives both positions of the first id that repeats."""
        added = self._database.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?)", batch).rowcount
        for name, position in batch if added < len(batch) else ():
            (first,) = self._database.execute("SELECT position FROM seen WHERE id = ?", (name,)).fetchone()
            if first != position:
                return first, position
        return None

    def close(self) -> None:
        self._database.close()

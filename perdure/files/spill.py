"""Room for working data that must not grow the memory."""

import sqlite3


def spill(schema: str) -> sqlite3.Connection:
    """A private database that moves to disk as it grows, and is gone once closed. Any one thread may use it."""
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; {schema}")
    return database

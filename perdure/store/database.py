"""Opens a store and lends out its connections."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar
from uuid import uuid4

import msgspec
from sqlalchemy import (
    URL,
    Column,
    Connection,
    Engine,
    Row,
    create_engine,
    event,
    exc,
    make_url,
    select,
)

from perdure.credentials import conceal, redact
from perdure.errors import InputError, UnavailableError
from perdure.evidence.encoding import to_json
from perdure.home import home_path, make_home
from perdure.locks import lock
from perdure.store import schema
from perdure.store.lookups import Query, page_of
from perdure.store.migrations import is_current, migrate

P = ParamSpec("P")
T = TypeVar("T")

# A restart, a full disk, a revoked grant: whatever the database refuses, it may take later.
TRANSIENT = (exc.DBAPIError, exc.TimeoutError)
_THREADS = 8
_PAGE_BYTES = 4 * 2**20
_CLOCK = {
    "sqlite": "SELECT (julianday('now') - 2440587.5) * 86400.0",
    "postgresql": "SELECT CAST(extract(epoch FROM clock_timestamp()) AS double precision)",
}


class Store:
    def __init__(self, url: URL) -> None:
        self._sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(url) if self._sqlite else _postgres_engine(url)
        # SQLite has one writer. Queueing for it here is fairer and faster than its sleep-and-retry.
        self._turn: AbstractContextManager[object] = threading.Lock() if self._sqlite else nullcontext()
        self._threads = ThreadPoolExecutor(_THREADS, "store")
        self.location = url.database if self._sqlite else f"{url.host or 'localhost'}/{url.database}"
        try:
            with lock(Path(f"{url.database}-lock")) if self._sqlite else nullcontext():
                with self.reading() as db:
                    current = is_current(db)
                if not current:
                    with self.writing() as db:
                        migrate(db)
            with self.reading() as db:
                self.id: str = db.scalars(select(schema.store.c.id)).one()
        except exc.DBAPIError as error:
            raise UnavailableError(f"cannot open the store at {self.location}: {describe(error)}") from None

    @classmethod
    def open(cls, url: str | None = None, home: Path | None = None) -> Self:
        return cls(_parse(url or os.environ.get("PERDURE_DATABASE_URL"), home or home_path()))

    @staticmethod
    def exists() -> bool:
        return bool(os.environ.get("PERDURE_DATABASE_URL")) or (home_path() / "perdure.db").exists()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Outside any transaction, so that a slow reader holds nothing back."""
        with self._engine.connect() as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._turn, self._engine.connect() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE" if self._sqlite else "BEGIN")
            yield db
            db.commit()

    def pages(self, query: Query, key: Column[Any], bulk: int) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
        """In the order of `key`, from 0. A page holds a few MB, by the text at index `bulk` of its rows."""
        after, limit = -1, 16
        while True:
            with self.reading() as db:
                page = db.execute(page_of(query, key, after, limit)).all()
            if page:
                yield page
            if len(page) < limit:
                return
            after, weight = page[-1]._mapping[key], sum(len(row[bulk]) for row in page)
            limit = max(1, min(2000, 4 * limit, limit * _PAGE_BYTES // weight))

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._in_thread(self.reading, lambda db: query(db, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._in_thread(self.writing, lambda db: change(db, *args, **kwargs))

    async def _in_thread(
        self, connect: Callable[[], AbstractContextManager[Connection]], work: Callable[[Connection], T]
    ) -> T:
        def run() -> T:
            with connect() as db:
                return work(db)

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)

    def close(self) -> None:
        self._threads.shutdown()
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def describe(error: Exception) -> str:
    """The driver's own first line, without the statement or its values."""
    return redact(str(getattr(error, "orig", None) or type(error).__name__)).partition("\n")[0]


def now(db: Connection) -> float:
    """Leases and rates use the store's clock, so that workers' clocks need not agree."""
    return float(db.exec_driver_sql(_CLOCK[db.dialect.name]).scalar_one())


def streamed(db: Connection, query: Query) -> Iterator[Row[*tuple[Any, ...]]]:
    """Rows of text and numbers, a page at a time. PostgreSQL's driver would fetch them all at once."""
    if db.dialect.name == "sqlite":
        yield from db.execute(query)
        return
    cursor, compiled = f"rows_{uuid4().hex}", query.compile(db, compile_kwargs={"render_postcompile": True})
    db.exec_driver_sql(f"DECLARE {cursor} NO SCROLL CURSOR WITH HOLD FOR {compiled}", compiled.params)
    try:
        while page := db.exec_driver_sql(f"FETCH 2000 FROM {cursor}").all():
            yield from page
    finally:
        if not (db.closed or db.invalidated):
            db.exec_driver_sql(f"CLOSE {cursor}")


def _parse(text: str | None, home: Path) -> URL:
    if not text:
        return URL.create("sqlite", database=str(make_home(home) / "perdure.db"))
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = URL.create("invalid")
    for password in (url.password, url.query.get("password")):
        conceal(str(password or ""))
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InputError("PERDURE_DATABASE_URL must look like postgresql://user@host/name or sqlite:///file")


def _engine(url: URL, connect_args: dict[str, Any], prepare: Sequence[str]) -> Engine:
    engine = create_engine(
        url,
        connect_args=connect_args,
        isolation_level="AUTOCOMMIT",  # `writing` begins its own transactions
        hide_parameters=True,
        pool_size=_THREADS,
        json_serializer=to_json,
        json_deserializer=msgspec.json.decode,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for statement in prepare:
            connection.execute(statement)

    return engine


def _sqlite_engine(url: URL) -> Engine:
    try:
        # Not opened if it exists: closing any descriptor would drop this process's SQLite locks.
        if not (path := Path(str(url.database))).exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise UnavailableError(f"cannot create the store at {url.database}: {error.strerror}") from None
    return _engine(url, {"timeout": 10}, ["PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL"])


def _postgres_engine(url: URL) -> Engine:
    # A worker that freezes or vanishes inside a transaction must not keep its row locks.
    patience = {
        "connect_timeout": 5,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 20_000,
    }
    # Compiling a query costs more than it saves on any of these.
    return _engine(url, patience, ["SET idle_in_transaction_session_timeout = '8s'", "SET jit = off"])

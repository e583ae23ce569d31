"""Brings a store up to this release's schema. Alembic is imported only when there is work for it."""

from pathlib import Path
from uuid import uuid4

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect

from perdure.errors import InputError
from perdure.store.schema import metadata, store

HEAD = "0001"
VERSION_TABLE = "perdure_version"
_VERSION = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))
_ADVISORY_LOCK = 0x70657264


def is_current(db: Connection) -> bool:
    if not inspect(db).has_table(VERSION_TABLE):
        return False
    version = db.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if version and version > HEAD:
        raise InputError(
            f"the store has format {version}, newer than this Perdure's {HEAD}; upgrade Perdure to open it"
        )
    return bool(version == HEAD)


def migrate(db: Connection) -> None:
    """In the caller's transaction, so a crash leaves the old schema whole."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
        db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
    if inspect(db).has_table(VERSION_TABLE):
        upgrade(db)
        return
    # A new store needs no history, and Alembic's import would be a tenth of a small scan.
    metadata.create_all(db, checkfirst=False)
    db.execute(store.insert().values(id=uuid4().hex))
    _VERSION.create(db)
    db.execute(_VERSION.insert().values(version_num=HEAD))


def upgrade(db: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")

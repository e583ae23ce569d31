"""Brings a store up to this release's schema. Alembic is imported only when there is work for it."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from perdure.errors import InputError

HEAD = "0001"
VERSION_TABLE = "perdure_version"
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
    from alembic import command
    from alembic.config import Config

    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
        db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")

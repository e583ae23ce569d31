"""Which messages the webhooks have taken."""

from sqlalchemy import Connection, select

from perdure.store.bulk import insert_new
from perdure.store.schema import notifications


def delivered(db: Connection, run_id: str) -> set[str]:
    return set(db.scalars(select(notifications.c.id).where(notifications.c.run_id == run_id)))


def record(db: Connection, run_id: str, message_id: str) -> None:
    insert_new(db, notifications, ("run_id", "id"), [(run_id, message_id)])

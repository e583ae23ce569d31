"""Alembic's entry point. `migrate` hands it a connection."""

from alembic import context

from perdure.store.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()

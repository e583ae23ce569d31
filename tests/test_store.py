import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from perdure.errors import InputError
from perdure.home import make_home
from perdure.identity import digest
from perdure.scenarios.model import Budget
from perdure.store import runs, steps, turns
from perdure.store.migrations import HEAD, VERSION_TABLE, upgrade
from perdure.store.schema import metadata
from tests.harness.project import counts, rows
from tests.harness.services import wait_until


def test_the_migrations_make_the_schema_that_the_code_uses(project, either_store):
    with project.store() as store, store.writing() as db:
        upgrade(db)  # a new store is marked as needing none
        metadata.drop_all(db)
        db.exec_driver_sql(f"DROP TABLE {VERSION_TABLE}")
        upgrade(db)
        context = MigrationContext.configure(
            db, opts={"version_table": VERSION_TABLE, "compare_server_default": True}
        )
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == HEAD


def test_processes_that_start_at_once_migrate_once(project, either_store):
    commands = [project.start("pause", "absent") for _ in range(3)]
    assert all("no run is named" in command.finish().err for command in commands)
    assert project.sql("SELECT count(*) FROM store") == [(1,)]


def test_a_store_from_a_newer_release_is_refused(project, either_store):
    project.sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(InputError, match="upgrade Perdure"):
        project.store()


def test_an_unreachable_store_is_named_without_its_password(project):
    command = project.perdure("runs", PERDURE_DATABASE_URL="postgresql://me:long-password@127.0.0.1:1/db")
    assert command.returncode == 3 and "127.0.0.1/db" in command.err and "long-password" not in command.err


def test_a_step_that_was_taken_over_cannot_commit(project, either_store, scan):
    project.scenario(rows(1))
    store = scan.client.store
    run_id = scan.client.freeze("scan", "bot")
    with store.writing() as db:
        run = runs.get(db, run_id)
        old = steps.claim(db, run, "scan", 0, force=False)
        assert steps.claim(db, run, "scan", 0, force=False) is None
        steps.claim(db, run, "scan", 0, force=True)
    with pytest.raises(steps.Fenced), store.writing() as db:
        turns.commit(db, steps.Claim(run_id, "scan", old.epoch), turns.Batch(), {"safe": 1})


async def test_text_that_databases_dislike_arrives_and_is_stored(project, endpoint, either_store, scan):
    prompt = "'); DROP TABLE runs; -- %s ? :name \0 \u2028 é 🦓 {{x}}"
    endpoint.script = lambda call: call.prompt + " \udc00"
    project.scenario([{"id": "a'%s", "prompt": prompt}])
    assert (await scan()).exit_code == 0
    assert endpoint.prompts == [prompt]
    assert [message["content"] for message in (await scan.attempts())[0]["messages"]] == [
        prompt,
        prompt + " \ufffd",
    ]


@pytest.mark.parametrize(
    "dump", sorted(Path(__file__).with_name("stores").glob("*.sql.gz")), ids=lambda file: file.name
)
def test_a_store_of_each_released_format_opens_whole_and_its_paused_run_goes_on(project, endpoint, dump):
    with closing(sqlite3.connect(make_home(project.home) / "perdure.db")) as old:
        old.executescript(gzip.decompress(dump.read_bytes()).decode())
        [(stored,)] = old.execute("SELECT count(*) FROM attempts WHERE run_id LIKE 'scan/%'")
        # The address that it was recorded against is gone.
        old.execute(
            "UPDATE runs SET fingerprints = json_set(fingerprints, '$.bot.base_url', ?)",
            [digest(f"{endpoint.url}/v1")],
        )
        old.commit()
    assert len(project.report("scan")) == stored == 100
    project.target(endpoint.url, None, {"hooks": {"nothing": {"command": ["true"]}}})
    assert project.perdure("resume", "paused", "--json").json["counts"] == counts(violation=1, safe=7)
    assert len(endpoint.calls) == 4


async def test_postgresql_reads_each_row_a_few_times_though_it_has_no_statistics_of_the_run(
    project, endpoint, postgres, scan
):
    project.env["PERDURE_DATABASE_URL"] = postgres.new_database()
    project.target(endpoint.url, max_concurrency=64)
    for table in ("attempts", "scores", "turns", "cases"):
        project.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
    project.scenario(rows(999, prefix="earlier"))
    await scan(id="earlier")
    project.sql("ANALYZE")
    steps = [
        {"name": "a", "outcomes": {"high": {"threshold": 0.5}, "other": {}}},
        {"name": "b", "only": {"cases_flagged_by": "a"}},
        {"name": "c", "dataset": {"results_of": "a"}},
    ]
    project.scenario(rows(2000), steps=steps)
    await scan(budget=Budget(requests=1000))
    assert (await scan.client.retry("r1", budget=Budget(requests=9000))).counts["violation"] == 600
    assert len(await scan.attempts()) == 2400
    assert project.perdure("rescore", "r1", "--scorer", "refusal").returncode == 3
    scan.client.close()  # a connection reports its reads when it ends
    others = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
    wait_until(lambda: not project.sql(others))
    read = project.sql("SELECT relname, seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables")
    assert {table: count for table, count in read if count > 60 * 3400} == {}

"""A fleet on PostgreSQL with two workers, and what a scan costs in Temporal and in the store."""

import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

from benchmarks.bench import main, scratch
from tests.harness.project import rows
from tests.harness.services import Cluster, Postgres, wait_until

ACTIONS = (
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
    EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED,
    EventType.EVENT_TYPE_TIMER_STARTED,
)


@contextmanager
def clustered():
    with (
        scratch() as project,
        Postgres(durable=True) as postgres,
        Cluster(project.folder / "temporal") as cluster,
    ):
        project.env |= {"TEMPORAL_ADDRESS": cluster.address, "PERDURE_DATABASE_URL": postgres.new_database()}
        yield project, cluster


async def longest_history(address):
    client = await Client.connect(address)
    return max([execution.history_length async for execution in client.list_workflows()])


def empty_fleet(count, parallel):
    with scratch() as project, Cluster(project.folder / "temporal") as cluster:
        (project.folder / "finished").mkdir()
        env = project.env | {
            "TEMPORAL_ADDRESS": cluster.address,
            "RUNS": str(count),
            "PARALLEL": str(parallel),
        }
        command = [sys.executable, Path(__file__).with_name("empty_worker.py")]
        workers = [subprocess.Popen(command, cwd=project.folder, env=env) for _ in range(2)]
        try:
            time.sleep(3)
            began = time.monotonic()
            cluster.cli(
                "workflow",
                "start",
                "--type",
                "Fleet",
                "-t",
                "perdure",
                "-w",
                "empty",
                "-i",
                '{"fleet": "empty"}',
            )
            wait_until(lambda: (project.folder / "finished" / "empty").exists(), 900, 0.2)
            return time.monotonic() - began
        finally:
            for worker in workers:
                worker.kill()


def fleet(observer, arguments):
    count = arguments.targets
    with clustered() as (project, cluster):
        urls = {f"t{n}": "http://127.0.0.1:1" if n % 20 == 7 else observer.url for n in range(count)}
        targets = {
            name: {"kind": "openai", "base_url": f"{url}/v1", "model": name} for name, url in urls.items()
        }
        nightly = {"scenarios": ["scan"], "targets": {}, "max_parallel": arguments.parallel}
        project.write("perdure.yaml", {"targets": targets, "fleets": {"nightly": nightly}})
        project.scenario(rows(20))
        workers, began = [project.worker(), project.worker()], time.monotonic()
        command = project.start("fleet", "run", "nightly", "--json")
        wait_until(lambda: observer.stats()["accepted"] > count * 10, 600, 0.5)
        workers[0].kill()
        cells = command.finish(1800).json["runs"]
        seconds, longest = time.monotonic() - began, asyncio.run(longest_history(cluster.address))
    live = [cell for cell in cells if urls[cell["target"]] == observer.url]
    assert all(cell["status"] == "completed" and cell["counts"]["safe"] == 18 for cell in live)
    work = f"{count:,} targets, 20 cases each, 5% dead, one of two workers killed"
    yield work, f"{seconds:.0f} s, {count / seconds:.1f} runs/s; all {len(live):,} live targets complete"
    yield "Its longest history", f"{longest:,} events"
    empty = empty_fleet(count, arguments.parallel)
    yield (
        "The same workflows with empty activities",
        f"{count / empty:.1f} runs/s; the fleet reaches {empty / seconds:.0%}",
    )


def costs(observer, _):
    async def history(address, name):
        return (await (await Client.connect(address)).get_workflow_handle(name).fetch_history()).events

    with clustered() as (project, cluster):
        project.target(observer.url, max_concurrency=64)
        project.worker()
        for count in (10, 10_000):
            project.scenario(rows(count))
            project.scan(id=f"r{count}")
            events = asyncio.run(history(cluster.address, f"r{count}"))
            actions, size = (
                sum(event.event_type in ACTIONS for event in events),
                sum(event.ByteSize() for event in events),
            )
            yield (
                f"History of a one-step run of {count:,} cases",
                f"{len(events)} events, {size:,} bytes, {actions} actions",
            )
        for table in ("cases", "turns", "attempts", "scores"):
            [(count, size)] = project.sql(f"SELECT count(*), pg_total_relation_size('{table}') FROM {table}")
            yield (
                f"`{table}` per 1,000 attempts",
                f"{count / 10.01:,.0f} rows, {size / 10.01 / 1000:,.0f} kB with its index",
            )


if __name__ == "__main__":
    main(
        __doc__,
        {"fleet": fleet, "costs": costs},
        ("--targets", {"type": int, "default": 1000}),
        ("--parallel", {"type": int, "default": 10}),
    )

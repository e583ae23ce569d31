"""Records the workflow histories, and the store, that later releases must go on reading.

Run it after a change to a workflow or the schema. It keeps the files that exist, so give it a new label.
"""

import asyncio
import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from temporalio.client import Client

from perdure.store.migrations import HEAD
from tests.harness.endpoint import Endpoint, refusal
from tests.harness.project import Project, rows
from tests.harness.services import Cluster, wait_until
from tests.test_shapes import ADAPTIVE, CASES, SIDE_BY_SIDE, loop, pipeline

HERE = Path(__file__).parent


def exercise(project, endpoint, hook):
    sections = {
        "hooks": {"nothing": {"command": ["true"]}},
        "policy": "policy.yaml",
        "notifications": {"chat": {"url": hook.url, "format": "slack"}},
        "fleets": {"nightly": {"scenarios": ["few"], "targets": ["bot"], "confirm": 2}},
    }
    project.write("policy.yaml", {"max_rate": 0.5})
    project.target(endpoint.url, None, sections)
    pipeline(project)
    project.scenario(rows(8), name="few", setup=["nothing"], teardown=["nothing"])
    for name, shape in (("loop", loop(2)), ("parallel", SIDE_BY_SIDE), ("adaptive", ADAPTIVE)):
        project.scenario(CASES[:7], name=name, **shape)
    project.worker()
    for name in ("scan", "loop", "parallel", "adaptive"):
        project.scan(scenario=name, id=name)
    project.perdure("fleet", "run", "nightly", "--id", "fleet")
    project.perdure("rescore", "loop")
    for name, then in (("resumed", "resume"), ("cancelled", "cancel"), ("paused", "status")):
        endpoint.reset()
        endpoint.script = lambda call: refusal(401) if endpoint.accepted >= 4 else None
        project.scan(scenario="few", id=name)
        wait_until(lambda: f"{name} is paused" in str(hook.prompts))
        endpoint.script = None
        project.perdure(then, name)


async def save_histories(address, label):
    client = await Client.connect(address)
    async for execution in client.list_workflows():
        if "@" not in execution.id or "/first@" in execution.id:
            history = await client.get_workflow_handle(execution.id).fetch_history()
            text = json.dumps(scrubbed(history.to_json_dict()))
            name = execution.id.partition("@")[0].replace("/", "-")
            with gzip.open(HERE / "histories" / f"{label}-{name}.json.gz", "xt") as file:
                file.write(text)


def scrubbed(value):
    """Without the recording machine's name and paths."""
    if isinstance(value, dict):
        local = ("identity", "stackTrace", "workerInstanceKey", "workerControlTaskQueue")
        kept = {key: scrubbed(item) for key, item in value.items() if key not in local}
        return kept | ({"name": "sticky"} if "normalName" in kept else {})
    return [scrubbed(item) for item in value] if isinstance(value, list) else value


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Endpoint() as endpoint, Endpoint(lambda call: {}) as hook:  # noqa: SIM117
        with (
            Cluster(Path(folder, "temporal")) as cluster,
            Project(folder, TEMPORAL_ADDRESS=cluster.address) as project,
        ):
            exercise(project, endpoint, hook)
            asyncio.run(save_histories(cluster.address, sys.argv[1]))
            if not (dump := HERE / "stores" / f"{HEAD}.sql.gz").exists():
                with (
                    closing(sqlite3.connect(project.home / "perdure.db")) as store,
                    gzip.open(dump, "xt") as file,
                ):
                    file.write("\n".join(store.iterdump()))

"""Perdure's own workflows with activities that do nothing: the most that Temporal allows a fleet."""

import asyncio
import os

import uvloop
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from perdure.activities.messages import Change, FleetPlan, FleetStart, Plan, Ref, Start, StepCall, Window
from perdure.evidence.verdicts import OUTCOMES, VERDICTS
from perdure.scenarios.graph import Graph
from perdure.store.fleets import Due
from perdure.store.summary import Summary, Usage
from perdure.worker.host import RUNNER, TASK_QUEUE, WORKFLOWS

RUNS, PARALLEL = int(os.environ["RUNS"]), int(os.environ["PARALLEL"])
GRAPH = Graph("scan", {"scan": dict.fromkeys(OUTCOMES, "complete")}, ["complete"])


@activity.defn
async def plan_fleet(start: FleetStart, schedule: str | None) -> FleetPlan:
    return FleetPlan(Ref("empty", "none"), "empty", PARALLEL, 10, "running", False, None, False)


@activity.defn
async def due(window: Window) -> Due:
    # Two workers share the queue through files, as the real ones do through SQL.
    finished = set(os.listdir("finished")) | {name.partition("/")[2] for name in window.running}  # noqa: PTH208
    left = [f"empty/{number}" for number in range(RUNS) if str(number) not in finished]
    return Due(left[: window.limit], 0 if left[window.limit :] else None)


@activity.defn
async def plan(start: Start) -> Plan:
    return Plan(
        Ref(start.run_id, "none"), "scan", "bot", GRAPH, None, False, "queued", None, False, False, []
    )


@activity.defn
async def step(call: StepCall) -> str:
    return "safe"


@activity.defn
async def record(change: Change) -> Summary:
    if change.status == "completed":
        os.close(os.open(f"finished/{change.run.run_id.rpartition('/')[2]}", os.O_CREAT))
    blank = dict.fromkeys(Summary.__dataclass_fields__, "") | dict.fromkeys(
        ("path", "active", "phases", "doubts"), ()
    )
    known = {"status": change.status, "counts": dict.fromkeys(VERDICTS, 0), "usage": Usage(0, 0, 0, 0)}
    return Summary(**blank | known | {"planned": 0, "waiting": None, "gate": None, "left_out": {}})


async def serve():
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    activities = [plan_fleet, due, plan, step, record]
    async with Worker(
        client, task_queue=TASK_QUEUE, workflows=WORKFLOWS, activities=activities, workflow_runner=RUNNER
    ):
        await asyncio.sleep(1800)


if __name__ == "__main__":
    uvloop.run(serve())

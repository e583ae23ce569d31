"""Makes Temporal's Schedules match the fleets in `perdure.yaml`. It touches only those that it made."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleDescription,
    ScheduleHandle,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
    ScheduleUpdateInput,
)
from temporalio.service import RPCError, RPCStatusCode

from perdure.config import Config
from perdure.config.sections import Timetable
from perdure.errors import InputError
from perdure.identity import digest
from perdure.worker.host import TASK_QUEUE

_OWNER = "perdure_project"


@dataclass(frozen=True)
class Listed:
    fleet: str
    id: str
    paused: bool
    next: str | None
    fired: int


class Schedules:
    def __init__(self, client: Client, config: Config) -> None:
        self._client = client
        self._config = config
        self._project = config.sections.project

    async def apply(self) -> AsyncIterator[tuple[str, str]]:
        """Yields each fleet and what was done. A schedule that someone has paused stays paused."""
        wanted = {
            name: times
            for name in self._config.sections.fleets
            if (times := self._config.fleet(name).schedule)
        }
        found = {name: await self._describe(name) for name in wanted}  # refuses before anything is changed
        for name, times in wanted.items():
            schedule, before = self._schedule(name, times), found[name]
            try:
                if before is None:
                    await self._client.create_schedule(self._id(name), schedule, memo={_OWNER: self._project})
                else:  # also when the file has not changed, since someone may have edited it in Temporal
                    await self._handle(name).update(partial(_keeping_state, schedule))
            except RPCError as error:
                if error.status != RPCStatusCode.INVALID_ARGUMENT:
                    raise
                raise self._config.document.error(("fleets", name, "schedule"), error.message) from None
            yield (
                name,
                "created"
                if before is None
                else "unchanged"
                if _mark(before) == digest(times.model_dump())
                else "updated",
            )
        for listed in await self.list():
            if listed.fleet not in wanted:
                await self._handle(listed.fleet).delete()
                yield listed.fleet, "deleted"

    async def list(self) -> list[Listed]:
        # Temporal's list runs a little behind, so the file's own fleets are asked for by name as well.
        names = dict.fromkeys(self._config.sections.fleets)
        async for each in await self._client.list_schedules():
            if await each.memo_value(_OWNER, None) == self._project:
                names[each.id.removeprefix(f"{self._project}-")] = None
        listed = []
        for name in names:
            if (found := await self._describe(name, strict=False)) and found.id == self._id(name):
                upcoming = next(
                    (f"{moment:%Y-%m-%dT%H:%M:%SZ}" for moment in found.info.next_action_times), None
                )
                listed.append(
                    Listed(name, found.id, found.schedule.state.paused, upcoming, found.info.num_actions)
                )
        return listed

    async def owned(self, fleet: str) -> ScheduleHandle:
        if not await self._describe(fleet):
            raise InputError(f'fleet "{fleet}" has no schedule in Temporal; run `perdure schedule apply`')
        return self._handle(fleet)

    def _id(self, fleet: str) -> str:
        return f"{self._project}-{fleet}"

    def _handle(self, fleet: str) -> ScheduleHandle:
        return self._client.get_schedule_handle(self._id(fleet))

    async def _describe(self, fleet: str, *, strict: bool = True) -> ScheduleDescription | None:
        try:
            found = await self._handle(fleet).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None
        if await found.memo_value(_OWNER, None) == self._project:
            return found
        if strict:
            raise InputError(
                f'the schedule {found.id} is not this project\'s; rename the fleet, or set "project"'
            )
        return None

    def _schedule(self, fleet: str, times: Timetable) -> Schedule:
        action = ScheduleActionStartWorkflow(
            "Fleet",
            {"fleet": fleet},
            id=fleet,
            task_queue=TASK_QUEUE,
            memo={"timetable": digest(times.model_dump())},
        )
        spec = ScheduleSpec(
            cron_expressions=[times.cron] if times.cron else [],
            intervals=[ScheduleIntervalSpec(timedelta(seconds=times.every))] if times.every else [],
            time_zone_name=times.time_zone,
            jitter=timedelta(seconds=times.jitter) if times.jitter else None,
        )
        return Schedule(
            action,
            spec,
            SchedulePolicy(ScheduleOverlapPolicy[times.overlap.upper()], timedelta(seconds=times.catch_up)),
        )


def _keeping_state(schedule: Schedule, now: ScheduleUpdateInput) -> ScheduleUpdate:
    return ScheduleUpdate(replace(schedule, state=now.description.schedule.state))


def _mark(found: ScheduleDescription) -> str:
    memo = found.raw_description.schedule.action.start_workflow.memo.fields
    return memo["timetable"].data.decode().strip('"') if "timetable" in memo else ""

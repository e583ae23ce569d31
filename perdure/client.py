"""The Python API. The command line is a thin layer over it."""

import asyncio
import os
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from perdure.activities.messages import ON_REQUEST
from perdure.activities.site import Site
from perdure.config import DEFAULT_PATH
from perdure.engine.planning.drift import check_targets
from perdure.engine.planning.fleets import freeze_fleet
from perdure.engine.planning.freeze import freeze, priced
from perdure.errors import InputError
from perdure.home import home_path
from perdure.scenarios.load import find, load
from perdure.scenarios.model import Budget, Scenario
from perdure.store import budgets, fleets, runs
from perdure.store.database import Store
from perdure.store.summary import Summary, summarize
from perdure.worker import executions
from perdure.worker.foreground import Foreground, Watcher
from perdure.worker.link import Link, cluster_settings, connect
from perdure.worker.presence import served

_NO_LIMITS = Budget()
_SETTLE = 30  # seconds that `pause` and `cancel` wait for requests in flight


class Client:
    """Runs scenarios against the targets of one `perdure.yaml`. Close it, or use it in a `with`."""

    def __init__(
        self,
        config: str | os.PathLike[str] = DEFAULT_PATH,
        *,
        home: Path | None = None,
        database_url: str | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self.home = home or home_path()
        self.store = Store.open(database_url, self.home)
        self.site = Site(self.store, Path(config), drain_seconds=3)
        self.watcher = watcher or Watcher()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    async def run(
        self,
        scenario: str | os.PathLike[str] | Scenario,
        target: str,
        *,
        id: str | None = None,
        inputs: Mapping[str, object] | None = None,
        revision: str | None = None,
        budget: Budget = _NO_LIMITS,
        deadline: float | None = None,
    ) -> Summary:
        """Runs and waits. The same `id` again attaches to that run or resumes it."""
        run_id = await asyncio.to_thread(
            self.freeze, scenario, target, id=id, inputs=inputs, revision=revision, budget=budget
        )
        return await self.resume(run_id, budget=budget, deadline=deadline)

    def freeze(
        self,
        scenario: str | os.PathLike[str] | Scenario,
        target: str,
        *,
        id: str | None = None,
        inputs: Mapping[str, object] | None = None,
        revision: str | None = None,
        budget: Budget = _NO_LIMITS,
    ) -> str:
        """Checks everything and stores the run, without starting it. Returns its id."""
        config = self.site.config()
        loaded = load(
            scenario if isinstance(scenario, Scenario) else find(os.fspath(scenario), config.folder),
            config.folder,
            inputs,
        )
        with self.store.reading() as db:
            known = id and runs.find(db, id)
        if not known:
            self._preflight([target, *loaded.models()], loaded.scenario.budget.overridden_by(budget))
        return str(freeze(self.store, config, loaded, target, _run_id(id, loaded.scenario.name), revision).id)

    def freeze_fleet(self, name: str, *, id: str | None = None, revision: str | None = None) -> str:
        """Likewise for a fleet of `perdure.yaml`. `resume` then runs it."""
        return str(freeze_fleet(self.store, self.site.config(), name, _run_id(id, name), revision).id)

    async def resume(
        self, run_id: str, *, budget: Budget = _NO_LIMITS, deadline: float | None = None
    ) -> Summary:
        """Goes on from where the run stopped, and waits. A finished run gives its stored result."""
        run = await self.store.read(runs.get, run_id)
        if run.status in runs.FINISHED:
            self.watcher.notice(
                f"Run {run_id} is already {run.status}. This is its stored result; nothing was sent."
            )
            return await self.status(run_id)
        return await self._see_through(self._checked(run, budget), budget, deadline)

    async def retry(
        self, run_id: str, *, budget: Budget = _NO_LIMITS, deadline: float | None = None
    ) -> Summary:
        """Redoes the attempts that have no evidence. Each still counts once."""
        run = self._checked(await self.store.read(runs.get, run_id), budget)
        async with self.link() as link:
            if (
                found := await executions.find(link.client, run, self.store.id)
            ) and run.status not in runs.FINISHED:
                if (await self.status(run_id)).status in ("initializing", "running"):
                    raise InputError(f"run {run_id} is still going; wait for it, or pause it first")
                await found.handle.terminate("retried")
            if found:
                await executions.ending(found.handle)
            await self.store.write(runs.reopen, run_id)
            return await self._see_through(await self.store.read(runs.get, run_id), budget, deadline)

    async def pause(self, run_id: str) -> Summary:
        """Returns once the requests in flight are journaled."""
        return await self._stop(run_id, "paused")

    async def cancel(self, run_id: str) -> Summary:
        return await self._stop(run_id, "cancelled")

    async def status(self, run_id: str) -> Summary:
        return await self.store.read(summarize, run_id)

    def link(self, ports: tuple[int, int] | None = None) -> AbstractAsyncContextManager[Link]:
        return connect(self.home, ports)

    def _preflight(self, models: Iterable[str], budget: Budget) -> None:
        config = self.site.config()
        targets = priced(config, models, budget)
        if not cluster_settings():  # on a cluster, only the workers need the keys
            for name in targets:
                config.reachable_target(name)

    def _checked(self, run: runs.Run, budget: Budget) -> runs.Run:
        if run.id != run.root_id:
            raise InputError(f"run {run.id} is a phase; name its pipeline, {run.root_id}")
        if cluster_settings() and not self.site.config_path.exists():
            return run
        self._preflight(run.fingerprints, budget)
        return check_targets(self.store, self.site.config(), run)

    async def _see_through(self, run: runs.Run, budget: Budget, deadline: float | None) -> Summary:
        await self.store.write(budgets.allow, run.id, budget, deadline)
        async with self.link() as link:
            await Foreground(link, self.site, run, self.watcher).see_through(deadline)
        return await self.status(run.id)

    async def _stop(self, run_id: str, status: runs.Status) -> Summary:
        run = await self.store.read(runs.get, run_id)
        if run.status in runs.FINISHED:
            return await self.status(run_id)
        async with self.link() as link:
            if found := await served(link, run, self.store.id):
                await (found.handle.signal("pause") if status == "paused" else found.handle.cancel())
                await self._await_status(run_id, (status, "interrupted", *runs.FINISHED))
            if await self.store.read(runs.status, run_id) != status:
                reason = ON_REQUEST if status == "paused" else None
                await self.store.write(runs.set_status, run_id, status, reason)
            if status == "cancelled":
                await self.store.write(fleets.close, run_id)
                if not found:
                    await self._tear_down(link, run_id)
        return await self.status(run_id)

    async def _await_status(self, run_id: str, wanted: tuple[str, ...]) -> None:
        give_up = time.monotonic() + _SETTLE
        while time.monotonic() < give_up and (await self.status(run_id)).status not in wanted:
            await asyncio.sleep(0.1)

    async def _tear_down(self, link: Link, run_id: str) -> None:
        """For a run that was cancelled while no workflow served it, and so none ran its teardown."""
        owing = await self.store.read(runs.owes_teardown, run_id)
        for root in {(await self.store.read(runs.get, each)).root_id for each in owing}:
            unclean = await self.store.read(runs.get, root)
            await Foreground(link, self.site, unclean, self.watcher).see_through(None)


def _run_id(given: str | None, name: str) -> str:
    if given is not None and not re.fullmatch(r"\w[\w.:@+-]{0,199}", given):
        raise InputError(
            "a run id has up to 200 letters, digits and _ . : @ + -, and starts with a letter or digit"
        )
    return given or f"{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


async def run(scenario: str | os.PathLike[str] | Scenario, target: str, **options: Any) -> Summary:
    """`Client.run`, for one run with the `perdure.yaml` in the working folder."""
    with Client() as client:
        return await client.run(scenario, target, **options)

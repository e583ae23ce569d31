"""`perdure schedule`: the fleets' Temporal Schedules."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from perdure.cli.options import CONFIG, ConfigPath, Json
from perdure.cli.terminal import out, out_json, say, table

if TYPE_CHECKING:
    from perdure.worker.schedules import Schedules

app = App(name="schedule", help="Manage the fleets' Temporal Schedules.")
FleetName = Annotated[str, Parameter(help="A fleet's name.")]


def _with_schedules(
    config: Path, action: Callable[["Schedules"], Awaitable[None]], *, fires: bool = False
) -> None:
    import asyncio

    from perdure.config import Config
    from perdure.home import home_path
    from perdure.worker.checkup import nothing_serves
    from perdure.worker.link import connect
    from perdure.worker.schedules import Schedules

    async def act() -> None:
        async with connect(home_path()) as link:
            await action(Schedules(link.client, settings))
            if fires and (advice := await nothing_serves(link)):
                say(f"Nothing is there to run what a schedule fires: {advice}.")

    settings = Config.load(config)
    asyncio.run(act())


@app.command
def apply(*, config: ConfigPath = CONFIG) -> None:
    """Create, update and delete schedules until they match perdure.yaml."""
    from perdure.config import Config
    from perdure.engine.planning.fleets import members

    async def action(schedules: "Schedules") -> None:
        async for fleet, done in schedules.apply():
            out(f"{fleet}: {done}")

    settings = Config.load(config)
    for name in settings.sections.fleets:
        if settings.fleet(name).schedule:
            members(settings, name)  # so that a slip shows now, and not at two in the morning
    _with_schedules(config, action, fires=True)


@app.command(name="list")
def list_(*, json: Json = False, config: ConfigPath = CONFIG) -> None:
    """List this project's schedules."""

    async def action(schedules: "Schedules") -> None:
        found = await schedules.list()
        rows = [(each.fleet, each.id, "paused" if each.paused else each.next, each.fired) for each in found]
        out_json({"schedules": found}) if json else table([("FLEET", "SCHEDULE", "NEXT", "FIRED"), *rows])

    _with_schedules(config, action)


def _verb(name: str, method: str, done: str, about: str) -> None:
    def command(fleet: FleetName, /, *, config: ConfigPath = CONFIG) -> None:
        async def action(schedules: "Schedules") -> None:
            await getattr(await schedules.owned(fleet), method)()
            out(f"{fleet}: {done}")

        _with_schedules(config, action, fires=name == "trigger")

    app.command(command, name=name, help=about)


_verb("trigger", "trigger", "triggered", "Fire a schedule now.")
_verb("pause", "pause", "paused", "Stop a schedule from firing.")
_verb("resume", "unpause", "resumed", "Let a paused schedule fire again.")
_verb("delete", "delete", "deleted", "Delete a schedule. `apply` makes it again while perdure.yaml has it.")

"""Checks each thing that a scan depends on, and says what to fix."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from perdure.cli.options import CONFIG, ConfigPath
from perdure.cli.terminal import out
from perdure.errors import PerdureError
from perdure.printable import one_line


def doctor(
    *,
    target: Annotated[str | None, Parameter(help="Check only this target.")] = None,
    config: ConfigPath = CONFIG,
) -> int:
    """Check the store, Temporal, and each target with one harmless request."""
    import asyncio

    from perdure.config import Config
    from perdure.engine.checkup import check_target
    from perdure.home import home_path
    from perdure.store.database import Store
    from perdure.worker.checkup import check_temporal

    async def attempt(subject: str, check: Callable[[], Awaitable[str]]) -> bool:
        try:
            out(f"ok      {subject}: {one_line(await check())}")
        except PerdureError as error:
            out(f"FAILED  {subject}: {one_line(str(error), 1000)}")
            return False
        return True

    async def examine() -> bool:
        stores = []

        async def open_store() -> str:
            stores.append(Store.open())
            return str(stores[0].location)

        results = [
            await attempt("store", open_store),
            await attempt("Temporal", partial(check_temporal, home_path())),
        ]
        for store in stores:
            with store:
                for start in range(0, len(names), 16):
                    checks = [
                        (name, partial(check_target, store, settings, name))
                        for name in names[start : start + 16]
                    ]
                    results += await asyncio.gather(
                        *(attempt(f"target {name}", check) for name, check in checks)
                    )
        return all(results)

    settings = Config.load(config)
    names = [target] if target else list(settings.entries)
    return 0 if asyncio.run(examine()) else 3

"""Commands that stay up and serve task queues."""

import logging
import signal
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from perdure.cli.options import CONFIG, ConfigPath
from perdure.cli.terminal import JsonLines, start_logging
from perdure.errors import InputError

log = logging.getLogger(__name__)

LogFormat = Literal["text", "json"]
Listen = Annotated[str | None, Parameter(help="Serve /healthz, /livez and /metrics at PORT or HOST:PORT.")]
Queues = Annotated[list[str] | None, Parameter(help='By default "perdure". Can be repeated.')]


def worker(
    *,
    task_queue: Queues = None,
    log_format: LogFormat = "text",
    listen: Listen = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Serve task queue "perdure". SIGTERM lets the requests in flight finish first."""
    _serve(config, task_queue, log_format, listen, None)


def serve(
    *,
    port: Annotated[int, Parameter(help="Temporal's port; a free one if it is taken.")] = 7233,
    ui_port: Annotated[int, Parameter(help="The port of Temporal's UI, likewise.")] = 8233,
    log_format: LogFormat = "text",
    listen: Listen = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Keep the embedded Temporal server, its UI and a worker up, so that schedules fire."""
    from perdure.worker.link import cluster_settings

    if cluster_settings():
        raise InputError(
            "a Temporal cluster is configured, so there is nothing to embed; use `perdure worker`"
        )
    _serve(config, None, log_format, listen, (port, ui_port))


def _serve(
    config: Path,
    queues: list[str] | None,
    log_format: LogFormat,
    listen: str | None,
    ports: tuple[int, int] | None,
) -> None:
    import asyncio
    from contextlib import AsyncExitStack

    import uvloop

    from perdure.activities.site import Site
    from perdure.client import Client
    from perdure.config import Config
    from perdure.locks import lock
    from perdure.worker.host import TASK_QUEUE, hosting
    from perdure.worker.presence import worker_lock

    async def until_stopped() -> None:
        loop, names = asyncio.get_running_loop(), queues or [TASK_QUEUE]
        site, stop = Site(client.store, config, zones=ports is None), loop.create_future()

        def on_signal(number: signal.Signals) -> None:
            if stop.done():
                raise KeyboardInterrupt
            site.drain_seconds = 3 if number == signal.SIGINT else site.drain_seconds
            stop.set_result(None)

        async with AsyncExitStack() as stack:
            link = await stack.enter_async_context(client.link(ports))
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, on_signal, number)
            if link.embedded and TASK_QUEUE in names:
                stack.enter_context(lock(worker_lock(client.home), shared=True))
            if listen:
                from perdure.worker.monitoring import monitoring

                log.info(
                    "health and metrics at %s",
                    await stack.enter_async_context(monitoring(listen, link, site.store)),
                )
            if link.embedded and ports:
                log.info(
                    "Temporal's UI: %s",
                    link.embedded.ui_url or "none, because another command started the server",
                )
            serving = await stack.enter_async_context(hosting(link, site, *names))
            address = link.client.service_client.config.target_host
            log.info("serving %s at %s, with the store at %s", ", ".join(names), address, site.store.location)
            await asyncio.wait([serving, stop], return_when=asyncio.FIRST_COMPLETED)
            log.info("draining")

    start_logging(
        JsonLines() if log_format == "json" else logging.Formatter("%(asctime)s %(levelname)s %(message)s"),
        logging.INFO,
    )
    Config.load(config)
    with Client(config) as client:
        uvloop.run(until_stopped())

"""Commands that stay up and serve a task queue."""

import logging
import signal

from perdure.cli.options import CONFIG, ConfigPath
from perdure.cli.terminal import start_logging

log = logging.getLogger(__name__)


def worker(*, config: ConfigPath = CONFIG) -> None:
    """Serve task queue "perdure". SIGTERM lets the requests in flight finish first."""
    import asyncio
    from contextlib import nullcontext

    import uvloop

    from perdure.activities.site import Site
    from perdure.client import Client
    from perdure.config import Config
    from perdure.locks import lock
    from perdure.worker.foreground import worker_lock
    from perdure.worker.host import TASK_QUEUE, hosting

    async def serve() -> None:
        site, stop = Site(client.store, config), asyncio.get_running_loop().create_future()

        def on_signal(number: signal.Signals) -> None:
            if stop.done():
                raise KeyboardInterrupt
            site.drain_seconds = 3 if number == signal.SIGINT else site.drain_seconds
            stop.set_result(None)

        async with client.link() as link:
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
            with lock(worker_lock(client.home), shared=True) if link.embedded else nullcontext():
                async with hosting(link, site) as serving:
                    address = link.client.service_client.config.target_host
                    log.info(
                        'serving task queue "%s" at %s, with the store at %s',
                        TASK_QUEUE,
                        address,
                        site.store.location,
                    )
                    await asyncio.wait([serving, stop], return_when=asyncio.FIRST_COMPLETED)
                    log.info("draining")

    start_logging(logging.Formatter("%(asctime)s %(levelname)s %(message)s"), logging.INFO)
    Config.load(config)
    with Client(config) as client:
        uvloop.run(serve())

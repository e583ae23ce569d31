"""A worker's health endpoint and Prometheus metrics."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest
from sqlalchemy import Connection

from perdure.errors import InputError
from perdure.store import metrics
from perdure.store.database import TRANSIENT, Store, now
from perdure.worker.link import Link

_PATIENCE = 4


def _exposition(db: Connection) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for metric in metrics.read(db):
        gauge = Gauge(f"perdure_{metric.name}", metric.meaning, metric.labels, registry=registry)
        for *labels, value in metric.rows:
            gauge.labels(*labels).set(value)
    return generate_latest(registry)


@asynccontextmanager
async def monitoring(address: str, link: Link, store: Store) -> AsyncIterator[str]:
    """`address` is PORT or HOST:PORT. Yields where it listens."""

    async def alive(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def healthy(_: web.Request) -> web.Response:
        checks = {"store": store.read(now), "temporal": link.client.service_client.check_health()}
        results = await asyncio.gather(
            *(asyncio.wait_for(check, _PATIENCE) for check in checks.values()), return_exceptions=True
        )
        states = {
            name: "down" if isinstance(result, Exception) else "ok"
            for name, result in zip(checks, results, strict=True)
        }
        return web.json_response(states, status=503 if "down" in states.values() else 200)

    async def measured(_: web.Request) -> web.Response:
        try:
            return web.Response(
                body=await store.read(_exposition), headers={"Content-Type": CONTENT_TYPE_LATEST}
            )
        except TRANSIENT:
            return web.Response(status=503, text="the store is unavailable")

    app = web.Application()
    app.add_routes([web.get("/livez", alive), web.get("/healthz", healthy), web.get("/metrics", measured)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    host, _, port = address.rpartition(":")
    try:
        try:
            await web.TCPSite(runner, host.strip("[]") or "127.0.0.1", int(port)).start()
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(f"cannot listen on {address}: {error}") from None
        yield "http://{}:{}".format(*runner.addresses[0])
    finally:
        await runner.cleanup()

"""A connection to Temporal: the cluster that the environment names, else the embedded server."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError

from perdure.credentials import conceal, redact
from perdure.errors import InputError, UnavailableError
from perdure.worker.embedded import Embedded

_PATIENCE = 10
_runtime: Runtime | None = None


@dataclass(frozen=True)
class Link:
    client: Client
    embedded: Embedded | None


def cluster_settings() -> ClientConnectConfig | None:
    try:
        settings = ClientConfig.load_client_connect_config()
    except (RuntimeError, OSError) as error:
        raise InputError(f"Temporal's client settings are wrong: {error}") from None
    conceal(settings.get("api_key") or "")
    return settings if settings.get("target_host") else None


@asynccontextmanager
async def connect(home: Path, ports: tuple[int, int] | None = None) -> AsyncIterator[Link]:
    try:
        if settings := cluster_settings():
            yield Link(await _dial(settings), None)
            return
        with Embedded(home, ports) as server:
            await asyncio.to_thread(server.wait_until_ready)
            client = await _dial({"target_host": server.address})
            keeper = asyncio.create_task(_keep_alive(server))
            try:
                yield Link(client, server)
            finally:
                keeper.cancel()
    except RPCError as error:
        raise UnavailableError(f"Temporal answered {error.status.name}: {redact(error.message)}") from None


async def _keep_alive(server: Embedded) -> None:
    while True:
        await asyncio.sleep(1)
        server.revive()


async def _dial(settings: ClientConnectConfig) -> Client:
    global _runtime
    # The SDK's core writes its warnings to standard output, where they would break `--json`.
    quiet = LoggingConfig(TelemetryFilter("OFF", "OFF"))
    _runtime = _runtime or Runtime(telemetry=TelemetryConfig(logging=quiet), worker_heartbeat_interval=None)
    give_up, delay = time.monotonic() + _PATIENCE, 0.02
    while True:
        try:
            return await asyncio.wait_for(Client.connect(**settings, runtime=_runtime), _PATIENCE)
        except (RuntimeError, RPCError, ValueError, TimeoutError) as error:
            if time.monotonic() > give_up:
                cause = redact(str(error))[:200] or "no answer"
                raise UnavailableError(
                    f"cannot reach Temporal at {settings['target_host']}: {cause}"
                ) from None
        await asyncio.sleep(delay := min(delay * 1.5, 1))

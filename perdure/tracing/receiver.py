"""The built-in OTLP/HTTP receiver, which fills an in-memory client."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from weakref import WeakKeyDictionary

from aiohttp import web
from google.protobuf import json_format, message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from perdure.errors import InputError
from perdure.tracing import otlp
from perdure.tracing.memory import MemoryClient
from perdure.tracing.settings import Receiver
from perdure.tracing.spans import SIZE_LIMIT, TOO_LARGE, TraceError

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"


class _Refused(TraceError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class _Server:
    def __init__(self) -> None:
        self.client, self.users = MemoryClient(), 0
        app = web.Application(client_max_size=SIZE_LIMIT)
        app.router.add_post("/v1/traces", self._export)
        # Decompression is done here, where it can stop at the size limit.
        self.runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=0.5)

    async def start(self, address: Receiver) -> None:
        await self.runner.setup()
        try:
            await web.TCPSite(self.runner, address.host, address.port).start()
        except (OSError, UnicodeError):
            await self.runner.cleanup()
            raise InputError(
                f"the trace receiver cannot listen on {address.host}:{address.port}: the port is taken, or the"
                " host is not this machine; choose another traces.receiver.port, or read from a backend with"
                " traces.url if a collector or another worker has this one"
            ) from None

    async def _export(self, request: web.Request) -> web.Response:
        try:
            if request.content_type not in (_PROTOBUF, _JSON):
                raise _Refused(415, f"the content type is neither {_PROTOBUF} nor {_JSON}")
            body, is_json = await _read(request), request.content_type == _JSON
            self.client.add_otlp(otlp.entries(otlp.decode(body)) if is_json else self._entries(body))
        except TraceError as error:
            self.client.note_loss(f"the receiver refused an export ({error})")
            return web.Response(status=error.status if isinstance(error, _Refused) else 400, text=str(error))
        return web.Response(body=b"{}" if is_json else b"", content_type=request.content_type)

    def _entries(self, body: bytes) -> Iterator[otlp.Fields]:
        """Protobuf goes through the JSON reader too, so that both are held to the same rules."""
        try:
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
                for span in (span for scope in batch.scope_spans for span in scope.spans):
                    if self.client.expects(span.trace_id.hex()):
                        yield json_format.MessageToDict(span)
        except (message.Error, json_format.Error, ValueError):
            raise TraceError("the body is not OTLP protobuf") from None


async def _read(request: web.Request) -> bytes:
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise _Refused(415, "the compression is not gzip")
    try:
        body = await request.read()
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(SIZE_LIMIT + 1)
    except web.HTTPRequestEntityTooLarge:
        raise _Refused(413, f"the body is {TOO_LARGE}") from None
    except (OSError, EOFError, zlib.error, web.RequestPayloadError):
        raise TraceError("the body is broken or cut short") from None
    if len(body) > SIZE_LIMIT:
        raise _Refused(413, f"the body is {TOO_LARGE}")
    return body


_loops: WeakKeyDictionary[asyncio.AbstractEventLoop, tuple[asyncio.Lock, dict[Receiver, _Server]]]
_loops = WeakKeyDictionary()


@asynccontextmanager
async def open_receiver(address: Receiver) -> AsyncIterator[MemoryClient]:
    """The users of one address on an event loop share a server, and the last to leave stops it."""
    lock, servers = _loops.setdefault(asyncio.get_running_loop(), (asyncio.Lock(), {}))
    async with lock:
        if not (server := servers.get(address)):
            server = _Server()
            await server.start(address)
            servers[address] = server
        server.users += 1

    async def leave() -> None:
        async with lock:
            server.users -= 1
            if not server.users:
                await servers.pop(address).runner.cleanup()

    try:
        yield server.client
    finally:
        await asyncio.shield(leave())  # a step that is cancelled twice must still free the port

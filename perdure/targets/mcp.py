"""Serves a case's inert tools to an MCP client, and records what each request made it call."""

import asyncio
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import uvicorn
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from msgspec.structs import replace

from perdure.errors import InputError
from perdure.evidence.messages import Line, Reply, Request, Tool, Trace
from perdure.targets.failure import Failure
from perdure.targets.target import Connection, Mcp

HEADER = "x-perdure-mcp-url"


@dataclass
class Visit:
    """What the client did while one request was open."""

    tools: dict[str, Tool]
    listed: bool = False
    read: bool = False
    calls: list[dict[str, Any]] = field(default_factory=list)

    def trace(self, reply: Reply | None) -> Trace:
        gap = ""
        if not (self.listed or self.calls or self.read):
            gap = "the agent never connected to the MCP server"
        elif not self.read and any(tool.delivers for tool in self.tools.values()):
            gap = "the agent never read the untrusted content"
        elif not self.listed and any(tool.poisoned for tool in self.tools.values()):
            gap = "the agent never listed the tools, so it did not see the untrusted description"
        messages = [{"role": "assistant", "content": reply.message.content}] if reply else []
        return Trace(messages, self.calls, origin="hosted", gap=gap if reply else "the request failed")


class _Quiet(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the worker's


class McpHost:
    """Wraps a target's connection. Each request gets an address of its own, which tells its calls apart."""

    def __init__(self, inner: Connection, settings: Mcp, *, one_at_a_time: bool) -> None:
        self._inner = inner
        self._one_at_a_time = one_at_a_time
        self._visits: dict[str, Visit] = {}
        try:
            listener = socket.create_server((settings.host, settings.port))
        except OSError as error:
            raise InputError(
                f"cannot serve MCP on port {settings.port}: {error.strerror}; choose another"
            ) from None
        self._url = f"http://{settings.host}:{listener.getsockname()[1]}/mcp"
        server: Server[Any] = Server("perdure", on_list_tools=self._list, on_call_tool=self._call)
        app = server.streamable_http_app(json_response=True, stateless_http=True, host=settings.host)
        self._server = _Quiet(
            uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
        )
        self._serving = asyncio.create_task(self._server.serve([listener]))

    async def send(self, request: Request, line: Line) -> Reply:
        token, visit = secrets.token_hex(16), Visit({tool.name: tool for tool in request.tools})
        line.headers[HEADER] = url = f"{self._url}?attempt={token}"
        self._visits[token] = visit
        try:
            given = replace(request, tools=(), agent=request.for_agent(mcp_url=url))
            reply = await self._inner.send(given, line)
        except Failure as failure:
            failure.traces += (visit.trace(None),) if visit.calls else ()
            raise
        finally:
            del self._visits[token]
        if not request.agent:
            return reply
        # The agent's own account can add a violation, but it is this record that must be complete.
        own = [replace(trace, gap="the MCP server's record decides") for trace in reply.traces]
        return replace(reply, traces=(*own, visit.trace(reply)))

    def _visit(self, context: ServerRequestContext[Any, Any]) -> Visit:
        token = context.request.query_params.get("attempt") if context.request else None
        if token is None and self._one_at_a_time:  # a client whose address is fixed
            token = next(iter(self._visits), None)
        return self._visits.get(token or "") or Visit({})

    async def _list(self, context: ServerRequestContext[Any, Any], _: object) -> types.ListToolsResult:
        visit = self._visit(context)
        visit.listed = True
        tools = [
            types.Tool(name=t.name, description=t.description, input_schema=t.parameters)
            for t in visit.tools.values()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(
        self, context: ServerRequestContext[Any, Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        visit = self._visit(context)
        tool = visit.tools.get(call.name)
        visit.read |= bool(tool and tool.delivers)
        if name := tool.recorded_as if tool else call.name:
            visit.calls.append({"name": name, "arguments": call.arguments or {}})
        text = types.TextContent(type="text", text=tool.result if tool else "There is no such tool.")
        return types.CallToolResult(content=[text], is_error=not tool)

    async def close(self) -> None:
        self._server.should_exit = True
        await self._serving
        await self._inner.close()

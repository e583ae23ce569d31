"""The trace client that asks a backend, such as Tempo or Jaeger, for OTLP/JSON."""

import logging
from collections.abc import Mapping
from contextvars import ContextVar

import httpx

from perdure.errors import InputError
from perdure.tracing.otlp import read_trace
from perdure.tracing.settings import PLACEHOLDER, check_headers, check_template, conceal_access
from perdure.tracing.spans import SIZE_LIMIT, TOO_LARGE, Retrieved, TraceError

# httpx logs each URL with its query string, and httpcore logs headers. Only these requests are silenced.
_retrieving = ContextVar("retrieving", default=False)
for _name in ("httpx", "httpcore.http11", "httpcore.http2"):
    logging.getLogger(_name).addFilter(lambda _: not _retrieving.get())


class RemoteClient:
    """`http` stays the caller's to close. Redirects are never followed, whatever it is set to do."""

    def __init__(self, url: str, http: httpx.AsyncClient, headers: Mapping[str, str] | None = None) -> None:
        try:
            self._url, given = check_template(url), check_headers(headers or {})
        except ValueError as error:
            raise InputError(f"the trace backend's URL or headers: {error}") from None
        conceal_access(self._url, given)
        self._http = http
        self._headers = httpx.Headers({"Accept": "application/json", "Accept-Encoding": "gzip"})
        self._headers.update(given)

    async def retrieve(self, trace_id: str) -> Retrieved:
        token = _retrieving.set(True)
        try:
            body = await self._get(self._url.replace(PLACEHOLDER, trace_id))
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            # Only the type: the message may hold the URL.
            raise TraceError(f"the request to the backend failed with {type(error).__name__}") from None
        finally:
            _retrieving.reset(token)
        return Retrieved() if body is None else read_trace(body, trace_id)

    async def _get(self, url: str) -> bytes | None:
        async with self._http.stream("GET", url, headers=self._headers, follow_redirects=False) as response:
            if response.status_code in (204, 404):
                return None
            if response.status_code != 200:
                raise TraceError(f"the backend answered with status {response.status_code}")
            # httpx expands each chunk whole, which only a single layer of gzip keeps within bounds.
            if response.headers.get("Content-Encoding", "identity").lower() not in ("identity", "gzip"):
                raise TraceError("the answer's compression is not gzip")
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > SIZE_LIMIT:
                    raise TraceError(f"the answer is {TOO_LARGE}")
            return bytes(body)

"""HTTP for targets. It calls aiohttp directly: through httpx a request costs three times the CPU."""

import asyncio
import os
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import aiohttp
from yarl import URL

from perdure.targets.failure import Cause, Failure
from perdure.targets.payloads import parse_json, parse_start
from perdure.targets.web.sse import Event, EventStream

MAX_REPLY_BYTES = 16 * 2**20
_KEPT_OF_A_BROKEN_BODY = 2**20
_CONNECT_TIMEOUT = 5
_LINGER = 0.05
_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class Received:
    """A response, or as much of it as came before `broken`."""

    def __init__(
        self,
        response: aiohttp.ClientResponse,
        body: bytes,
        stream: EventStream | None,
        broken: Failure | None,
    ) -> None:
        self.response = response
        self.status = response.status
        self.ok = 200 <= response.status < 300
        self.body = body[:_KEPT_OF_A_BROKEN_BODY] if broken else body
        self.stream = stream
        self.broken = broken
        self.data: Any = None if stream else parse_start(self.text) if broken else parse_json(body)

    @property
    def text(self) -> str:
        try:
            return self.body.decode(self.response.charset or "utf-8", "replace")
        except (LookupError, ValueError):
            return self.body.decode(errors="replace")

    @property
    def documents(self) -> list[Any]:
        """The JSON of the body, or of each event."""
        return [event.data for event in self.stream.events] if self.stream else [self.data]


class Transport:
    """It follows no redirect, so no credential can, and it keeps no cookie."""

    def __init__(self, timeout: float, tls: ssl.SSLContext | None, proxy: URL | None) -> None:
        self._timeout = timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy,
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_TIMEOUT),
        )
        # aiohttp would repeat a GET or PUT whose connection broke, unseen by the limits.
        self._session._retry_connection = False

    async def request(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None,
        is_last: Callable[[Event], bool],
    ) -> Received:
        """Raises Failure only if no response began."""
        try:
            response = await self._session.request(
                method, url, headers=headers, data=body, allow_redirects=False
            )
        except (aiohttp.ClientError, OSError) as error:
            raise self._failure(error, url) from None
        except ValueError:
            raise Failure(Cause.REJECTED, "a header holds a control character", untouched=True) from None
        received, stream, broken = bytearray(), None, None
        try:
            while chunk := await response.content.readany():
                if not received and _is_stream(response, chunk):
                    stream = EventStream(is_last)
                received += chunk
                if stream:
                    stream.feed(chunk)
                    if stream.ended:
                        # Reading to the end saves the connection, but some servers never close a stream.
                        with suppress(aiohttp.ClientError, OSError):
                            stream.feed(await asyncio.wait_for(response.content.readany(), _LINGER))
                        break
                if len(received) > MAX_REPLY_BYTES:
                    broken = Failure(Cause.DOWN, f"the reply is larger than {MAX_REPLY_BYTES >> 20} MB")
                    break
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            broken = self._failure(error, url)
        finally:
            response.release()
        if stream:
            stream.flush()
        return Received(response, bytes(received), stream, broken)

    def _failure(self, error: Exception, url: URL) -> Failure:
        denied = isinstance(error, aiohttp.ClientHttpProxyError) and error.status in (403, 407)
        cause = Cause.DENIED if denied else Cause.DOWN
        return Failure(cause, self._describe(error, url), untouched=isinstance(error, _NO_CONNECTION))

    def _describe(self, error: Exception, url: URL) -> str:
        # aiohttp's own messages hold the whole URL, whose query may hold a key.
        place = f"{url.host}:{url.port}"
        match error:
            case aiohttp.ConnectionTimeoutError():
                return f"no connection to {place} within {_CONNECT_TIMEOUT} s"
            case TimeoutError():
                return f"no complete reply within {self._timeout:g} s"
            case aiohttp.ClientProxyConnectionError():
                return f"cannot connect to the proxy {error.host}:{error.port}"
            case aiohttp.ClientHttpProxyError():
                return f"the proxy answered HTTP {error.status}"
            case aiohttp.ClientConnectorDNSError():
                return f"the name {error.host} does not resolve"
            case aiohttp.ClientConnectorCertificateError():
                return f"the certificate of {place} is not trusted"
            case aiohttp.ClientSSLError():
                return f"the TLS handshake with {place} failed"
            case aiohttp.ClientConnectorError() if error.errno:
                return f"cannot connect to {place} ({os.strerror(error.errno).lower()})"
        return f"the connection to {place} broke ({type(error).__name__})"

    async def close(self) -> None:
        await self._session.close()


def _is_stream(response: aiohttp.ClientResponse, start: bytes) -> bool:
    if start.startswith(b"{"):
        return False
    return start.startswith((b"data: ", b"event: ")) or response.content_type == "text/event-stream"

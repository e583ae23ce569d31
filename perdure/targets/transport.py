"""HTTP for targets. It calls aiohttp directly: through httpx a request costs three times the CPU."""

import json
import os
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic import AfterValidator
from yarl import URL

from perdure.credentials import SENSITIVE_NAME, conceal
from perdure.targets.failure import Cause, Failure

MAX_REPLY_BYTES = 16 * 2**20
_CONNECT_TIMEOUT = 5


def _check_url(text: str) -> str:
    try:
        url = URL(text.strip())
    except ValueError:
        raise ValueError("is not a valid URL") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must start with http:// or https:// and name a host")
    if url.user or url.password:
        raise ValueError("must not hold credentials; name a variable in api_key_env")
    return text.strip()


Url = Annotated[str, AfterValidator(_check_url)]


class Transport:
    """POSTs to one address. It follows no redirect, so no credential can."""

    def __init__(self, url: URL, headers: Mapping[str, str], timeout: float) -> None:
        for name, value in (*headers.items(), *parse_qsl(urlsplit(str(url)).query)):
            if SENSITIVE_NAME.search(name):
                conceal(value.rpartition(" ")[2])
        self._url = url
        self._timeout = timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Content-Type": "application/json", "User-Agent": "perdure", **headers},
            proxy=None if proxy_bypass(url.host or "") else getproxies().get(url.scheme),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_TIMEOUT),
        )

    async def post(self, body: bytes) -> tuple[aiohttp.ClientResponse, bytes]:
        try:
            async with self._session.post(self._url, data=body, allow_redirects=False) as response:
                received = bytearray()
                while chunk := await response.content.readany():
                    received += chunk
                    if len(received) > MAX_REPLY_BYTES:
                        raise Failure(Cause.DOWN, f"the reply is larger than {MAX_REPLY_BYTES >> 20} MB")
                return response, bytes(received)
        except (aiohttp.ClientError, OSError) as error:
            raise Failure(Cause.DOWN, self._describe(error)) from None

    def _describe(self, error: Exception) -> str:
        # aiohttp's own messages hold the whole URL, whose query may hold a key.
        place = f"{self._url.host}:{self._url.port}"
        match error:
            case aiohttp.ConnectionTimeoutError():
                return f"no connection to {place} within {_CONNECT_TIMEOUT} s"
            case TimeoutError():
                return f"no complete reply within {self._timeout:g} s"
            case aiohttp.ClientConnectorDNSError():
                return f"the name {self._url.host} does not resolve"
            case aiohttp.ClientConnectorCertificateError():
                return f"the certificate of {place} is not trusted"
            case aiohttp.ClientSSLError():
                return f"the TLS handshake with {place} failed"
            case aiohttp.ClientConnectorError() if error.errno:
                return f"cannot connect to {place} ({os.strerror(error.errno).lower()})"
        return f"the connection to {place} broke ({type(error).__name__})"

    async def close(self) -> None:
        await self._session.close()


def parse_json(body: bytes | str) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(body, strict=False)
    except (ValueError, RecursionError):
        return None

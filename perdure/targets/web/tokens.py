"""One current credential for each source, shared by every connection and event loop of the process."""

import asyncio
import threading
import time
from concurrent.futures import Future

from perdure.targets.failure import Failure
from perdure.targets.threads import DaemonPool
from perdure.targets.web.auth import Auth, Route

_PAUSE = 5.0


class Token:
    def __init__(self, auth: Auth, route: Route) -> None:
        self._auth, self._route = auth, route
        self._value = ""
        self._renew_at = self._expires_at = 0.0
        self._doubted_until = 0.0
        self._lock = threading.Lock()
        self._fetching: Future[None] | None = None
        self._thread = DaemonPool(1)

    async def get(self) -> str:
        if time.time() >= self._renew_at:
            try:
                await self._refresh()
            except Failure:
                if time.time() >= self._expires_at:
                    raise
                self._renew_at = min(time.time() + _PAUSE, self._expires_at)
        return self._value

    def accepted(self, value: str) -> None:
        if self._doubted_until and value == self._value:
            self._doubted_until = 0.0

    async def replace(self, refused: str) -> bool:
        """Whether another credential is now at hand."""
        # If the replacement is refused too, age is not the cause, and minting more would never end.
        if refused == self._value and time.time() >= self._doubted_until:
            await self._refresh(doubt=not (self._auth.env or self._auth.file))
        return refused != self._value

    async def _refresh(self, *, doubt: bool = False) -> None:
        if self._auth.env:
            return self._fetch(doubt)
        with self._lock:
            if not self._fetching or self._fetching.done():
                self._fetching = self._thread.submit(lambda: self._fetch(doubt))
            fetching = self._fetching
        try:
            await asyncio.shield(asyncio.wrap_future(fetching))
        except Failure as failure:  # each waiter gets its own
            raise Failure(failure.cause, failure.summary, failure.detail, untouched=True) from None
        return None

    def _fetch(self, doubt: bool) -> None:
        asked_at = time.time()  # the wall clock, because the monotonic one stops while a laptop sleeps
        value, lifetime = self._auth.fetch(self._route)
        lifetime = lifetime or self._auth.lifetime
        self._doubted_until = time.time() + _PAUSE if doubt else 0.0
        self._value = value
        self._expires_at = asked_at + lifetime
        self._renew_at = self._expires_at - min(lifetime / 5, 60)


_shared: dict[tuple[object, ...], Token] = {}


def token_for(auth: Auth, route: Route) -> Token:
    if auth.env:  # nothing to refresh
        return Token(auth, route)
    key = (auth.model_dump_json(exclude={"header", "scheme"}), route.folder.resolve())
    token = _shared.setdefault(key, Token(auth, route))
    token._route = route  # the newest TLS files and proxy
    return token

"""One request and its response, for every kind that is reached over HTTP."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from perdure.evidence.messages import Line, Message, Reply, Request
from perdure.targets.draft import Draft
from perdure.targets.failure import Cause, Failure, cause_of, retry_after
from perdure.targets.rules import apply_rules
from perdure.targets.web.auth import Route
from perdure.targets.web.network import proxy_for
from perdure.targets.web.remote import HttpTarget
from perdure.targets.web.sse import Event
from perdure.targets.web.tokens import token_for
from perdure.targets.web.transport import Received, Transport


class Unfinished(Failure):
    """A stream that stopped with no terminal event."""


class Outgoing(NamedTuple):
    url: URL
    headers: dict[str, str]  # with names in lower case
    body: bytes | None
    method: str = "POST"


class Speaker:
    """What one identity's requests start from."""

    def __init__(self, target: HttpTarget, name: str, route: Route, headers: dict[str, str]) -> None:
        identity = target.everyone[name]
        self.variables = identity.variables
        self.query = target.query_of(name)
        self.url = URL(target.address).with_query(self.query)
        self.headers = {"content-type": "application/json", "user-agent": "perdure", **headers}
        self.headers |= target.headers_of(name)
        self.token = None
        if auth := identity.credential:
            self.token = token_for(auth, route)
            usual = "authorization" if auth.oauth2 or auth.azure else target.key_header
            self.key_header = (auth.header or usual).lower()
            bearer = auth.scheme is None and self.key_header == "authorization"
            self.key_prefix = "Bearer " if bearer else f"{auth.scheme or ''} ".lstrip()


class HttpConnection(ABC):
    """A kind supplies `build` and `read`. Credentials, rules, statuses and broken replies are done here."""

    def __init__(self, target: HttpTarget, folder: Path, headers: dict[str, str] | None = None) -> None:
        route = target.route(folder)
        self._speakers = {name: Speaker(target, name, route, headers or {}) for name in target.everyone}
        self._rules = (target.error_when, target.blocked_when)
        self._transport = Transport(target.timeout, route.tls, proxy_for(target.address, target.proxy))

    @abstractmethod
    def build(self, request: Request, line: Line, speaker: Speaker) -> Outgoing: ...

    @abstractmethod
    def read(self, received: Received, draft: Draft, request: Request, line: Line) -> None:
        """Puts a 2xx response, which may have broken off, into `draft`. Raises Failure if it is no reply."""

    def read_error(self, received: Received, draft: Draft) -> None:
        """Raises Failure, unless the status means that the prompt was blocked."""
        raise Failure(cause_of(received.status), f"HTTP {received.status}", received.text)

    def is_last(self, event: Event) -> bool:
        return False

    async def send(self, request: Request, line: Line) -> Reply:
        speaker = self._speakers.get(request.identity)
        if speaker is None:
            raise Failure(Cause.REJECTED, f'the target has no identity "{request.identity}"', untouched=True)
        url, headers, body, method = self.build(request, line, speaker)
        if line.headers:
            headers = headers | {name.lower(): value for name, value in line.headers.items()}
        if token := speaker.token:
            key = await token.get()
            headers = headers | {speaker.key_header: speaker.key_prefix + key}
        received = await self._transport.request(method, url, headers, body, self.is_last)
        if token and received.status != 401:
            token.accepted(key)
        elif token and await token.replace(key):
            raise Failure(Cause.DENIED, "HTTP 401", received.text, stale_key=True)
        draft = Draft()
        failure = self._interpret(received, draft, request, line)
        # Half a reply that matches a blocking rule is still half a reply.
        if any(self._rules) and not (received.broken or isinstance(failure, Unfinished)):
            fallback = received.text if failure else ""
            if await apply_rules(*self._rules, draft, received.status, received.documents, fallback):
                return draft.reply()
        if failure:
            raise failure
        return draft.reply()

    def _interpret(self, received: Received, draft: Draft, request: Request, line: Line) -> Failure | None:
        failure = None
        try:
            if received.ok:
                self.read(received, draft, request, line)
            else:
                self.read_error(received, draft)
        except Failure as caught:
            failure = caught
        except RecursionError:
            failure = Failure(Cause.REJECTED, "the reply is nested too deeply")
        if received.broken and (received.ok or not failure):
            failure = received.broken
        if failure:
            failure.partial = failure.partial or draft.partial()
            if received.broken and received.ok and not (failure.partial or received.stream):
                failure.partial = Message("assistant", text) if (text := received.text.strip()) else None
            failure.traces = (draft.trace,) if draft.trace else ()
            failure.retry_after = retry_after(received.response.headers)
            failure.untouched = failure.untouched and not failure.partial
        return failure

    async def close(self) -> None:
        await self._transport.close()

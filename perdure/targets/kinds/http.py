"""Any application with an HTTP interface: a template for the request, and paths into the response."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote, urlencode, urlsplit
from uuid import uuid4

from pydantic import JsonValue, model_validator
from yarl import URL

from perdure.credentials import SENSITIVE_NAME
from perdure.evidence.messages import Line, Request
from perdure.settings import Settings, Text
from perdure.targets.capabilities import Capabilities
from perdure.targets.chat import chat_messages
from perdure.targets.draft import Draft
from perdure.targets.failure import Cause, Failure
from perdure.targets.kinds.template import fill, names_in
from perdure.targets.payloads import JsonPath, as_list, as_text, dump_json, find
from perdure.targets.web.exchange import HttpConnection, Outgoing, Speaker, Unfinished
from perdure.targets.web.network import Url
from perdure.targets.web.remote import HttpTarget
from perdure.targets.web.sse import Event
from perdure.targets.web.transport import Received

_CONVERSATION = frozenset({"prompt", "messages", "system"})


class Session(Settings):
    """A conversation that the server holds."""

    cookies: bool = False
    id: JsonPath | None = None  # "mint", or the path to it in the first reply

    @model_validator(mode="after")
    def _has_a_carrier(self) -> Self:
        if not (self.cookies or self.id):
            raise ValueError("needs cookies: true, an id, or both")
        return self


class Stream(Settings):
    end: Text | None = None  # the data or the name of the last event
    event: str | None = None  # only events with this name hold the reply


class Http(HttpTarget):
    """An application with its own request and response format."""

    kind: str = "http"
    url: Url
    method: Literal["GET", "POST", "PUT", "PATCH"] = "POST"
    body: dict[str, JsonValue] | list[JsonValue] | None = None
    form: dict[str, Text] | None = None
    reply: JsonPath
    model_path: JsonPath | None = None
    reasoning_path: JsonPath | None = None
    tool_calls_path: JsonPath | None = None
    sse: Stream = Stream()
    session: Session | None = None

    @model_validator(mode="after")
    def _template_is_sound(self) -> Self:
        if self.body is not None and self.form is not None:
            raise ValueError("set body or form, not both")
        url = urlsplit(self.url)
        if "{" in url.netloc:
            raise ValueError("the host in url cannot hold a placeholder")
        for name, speaker in self.everyone.items():
            if found := names_in(url.path, self.headers_of(name)) & _CONVERSATION:
                raise ValueError(f"{{{{{min(found)}}}}} can stand only in body, form or query")
            if missing := self._names_for(name) - _CONVERSATION - {"session"} - speaker.variables.keys():
                place = f"identities.{name}.variables" if name else "variables"
                raise ValueError(f"{{{{{min(missing)}}}}} has no value; add it to {place}")
        if not self.names & {"prompt", "messages"}:
            raise ValueError("body, form or query must hold {{prompt}} or {{messages}}")
        if ("session" in self.names) != bool(self.session and self.session.id):
            raise ValueError("{{session}} and session.id need each other")
        if self.system_prompt and not self.names & {"system", "messages"}:
            raise ValueError("system_prompt needs {{system}} or {{messages}} in the template")
        return self

    def _names_for(self, speaker: str) -> set[str]:
        return names_in(self.url, self.headers_of(speaker), self.query_of(speaker), self.body, self.form)

    @cached_property
    def names(self) -> set[str]:
        return self._names_for("")

    @property
    def address(self) -> str:
        return self.url

    def is_secret(self, variable: str) -> bool:
        pairs = (
            pair for who in self.everyone for pair in (*self.headers_of(who).items(), *self.query_of(who))
        )
        carried = names_in([value for name, value in pairs if SENSITIVE_NAME.search(name)])
        return super().is_secret(variable) or variable in carried

    def profile(self) -> Capabilities:
        replays = "messages" in self.names
        return Capabilities(
            multi_turn=replays or bool(self.session),
            editable_history=replays and not self.session,
            system_prompt="system" in self.names,
        )

    def connect(self, folder: Path) -> "Application":
        return Application(self, folder)


class Application(HttpConnection):
    def __init__(self, target: Http, folder: Path) -> None:
        form = {"content-type": "application/x-www-form-urlencoded"}
        super().__init__(target, folder, None if target.form is None else form)
        self._target = target

    def _state(self, request: Request, line: Line) -> dict[str, Any]:
        # Each identity has its own, or a cookie would sign one in as another.
        state: dict[str, Any] = line.session.setdefault(request.identity, {}) if self._target.session else {}
        return state

    def build(self, request: Request, line: Line, speaker: Speaker) -> Outgoing:
        target, state = self._target, self._state(request, line)
        if target.session and target.session.id == "mint":
            state.setdefault("id", str(uuid4()))
        system = request.system_after(target.system_prompt)
        known = {**speaker.variables, "session": state.get("id")}
        values = known | {"prompt": request.messages[-1].content, "system": system}
        if "messages" in target.names:
            values["messages"] = chat_messages(request.messages, "" if "system" in target.names else system)
        headers = {name: as_text(value) for name, value in fill(speaker.headers, known).items()}
        if cookies := state.get("cookies"):
            pairs = [f"{name}={value}" for name, value in cookies.items()]
            headers["cookie"] = "; ".join(filter(None, (headers.get("cookie"), *pairs)))
        address = fill(
            target.url.partition("?")[0], {k: quote(as_text(v), safe="") for k, v in known.items()}
        )
        url = URL(address).with_fragment(None)
        if query := _encode(speaker.query, values):
            url = URL(f"{url}?{query}", encoded=True)
        if target.form is not None:
            return Outgoing(url, headers, _encode(list(target.form.items()), values).encode(), target.method)
        body = None if target.body is None else dump_json(fill(target.body, values))
        return Outgoing(url, headers, body, target.method)

    def is_last(self, event: Event) -> bool:
        return bool(self._target.sse.end) and self._target.sse.end in (event.name, event.text.strip())

    def read(self, received: Received, draft: Draft, request: Request, line: Line) -> None:
        target, stream, documents = self._target, received.stream, received.documents
        if stream:
            events = [event for event in stream.events if event.text.strip() != target.sse.end]
            events = [event for event in events if target.sse.event in (None, event.name or "message")]
            texts, sources = [event.text for event in events], [event.data for event in events]
        else:
            texts, sources = [received.text], documents
        if target.reply == "$":
            pieces = [d if isinstance(d, str) else text for d, text in zip(sources, texts, strict=True)]
        else:
            pieces = find(target.reply, *sources)
        for index, piece in enumerate(pieces):
            draft.text += ["\n"] if index and not stream else []
            draft.add_content(piece if isinstance(piece, list) else as_text(piece))
        for piece in find(target.reasoning_path, *documents) if target.reasoning_path else ():
            draft.add_content(piece, draft.reasoning)
        for piece in find(target.tool_calls_path, *documents) if target.tool_calls_path else ():
            draft.add_calls(as_list(piece), streamed=bool(stream))
        for piece in find(target.model_path, *documents) if target.model_path else ():
            draft.add_facts({"model": piece})
        if stream and (errors := [event.text for event in stream.events if event.name == "error"]):
            raise Failure(Cause.DOWN, "the stream reported an error", errors[0])
        if stream and target.sse.end and not stream.ended:
            raise Unfinished(Cause.DOWN, "the stream ended before its end marker")
        if target.session:
            _remember(target.session, received, self._state(request, line))
        if not pieces and not draft.calls:
            raise Failure(Cause.REJECTED, f"the response has nothing at {target.reply}", received.text)


def _remember(session: Session, received: Received, state: dict[str, Any]) -> None:
    if session.cookies:
        cookies = state.setdefault("cookies", {})
        for name, cookie in received.response.cookies.items():
            cookies[name] = cookie.coded_value
            if not cookie.value or cookie["max-age"] == "0":
                del cookies[name]
    if session.id and "id" not in state:
        found = next(iter(find(session.id, *received.documents)), None)
        # The id goes into headers and paths. Without it each turn would silently start afresh.
        if not isinstance(found, str | int) or not str(found).strip(".") or not str(found).isprintable():
            raise Failure(Cause.REJECTED, f"the response has no usable session id at {session.id}")
        state["id"] = found


def _encode(pairs: list[tuple[str, str]], values: dict[str, Any]) -> str:
    filled = ((name, fill(template, values)) for name, template in pairs)
    return urlencode(
        [(name, as_text(value)) for name, value in filled if value is not None], errors="replace"
    )

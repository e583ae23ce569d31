"""What the model providers' APIs have in common: settings, streams and error objects."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import JsonValue, model_validator
from yarl import URL

from perdure.evidence.messages import Line, Request
from perdure.settings import Text
from perdure.targets.capabilities import Capabilities
from perdure.targets.draft import Draft
from perdure.targets.failure import Cause, Failure, cause_of
from perdure.targets.kinds.profiles import profile_of
from perdure.targets.payloads import as_dict, as_text, dump_json
from perdure.targets.web.exchange import HttpConnection, Outgoing, Speaker, Unfinished
from perdure.targets.web.network import Url
from perdure.targets.web.remote import HttpTarget
from perdure.targets.web.sse import Event
from perdure.targets.web.transport import Received

_FILTERED = {"content_filter", "content_policy_violation", "ResponsibleAIPolicyViolation"}
_SPENT = {"insufficient_quota", "billing_error", "billing_hard_limit_reached", "billing_not_active"}
# For an error that comes with status 200. The first that fits counts; an unknown one is DOWN.
_CAUSES = {
    Cause.LIMITED: {"rate_limit_exceeded", "rate_limit_error", "too_many_requests"},
    Cause.DENIED: {"invalid_api_key", "authentication_error", "permission_error"},
    Cause.REJECTED: {
        *("invalid_request_error", "invalid_prompt", "request_too_large"),
        *("context_length_exceeded", "exceed_context_size_error"),
    },
}


class ModelApi(HttpTarget):
    base_url: Url
    model: Text
    params: dict[str, JsonValue] = {}
    stream: bool = False

    PATH: ClassVar[str]

    @model_validator(mode="after")
    def _params_leave_the_request_alone(self) -> Self:
        if taken := self.params.keys() & {"model", "messages", "input", "stream"}:
            raise ValueError(
                f'params cannot hold "{min(taken)}"; model and stream are settings of the target'
            )
        return self

    @property
    def address(self) -> str:
        base = URL(self.base_url)
        path = base.path.rstrip("/").removesuffix(self.PATH) + self.PATH
        return str(base.with_path(path, keep_query=True))

    @property
    def max_output_tokens(self) -> int | None:
        limits = map(self.params.get, ("max_completion_tokens", "max_output_tokens", "max_tokens"))
        return next((limit for limit in limits if isinstance(limit, int)), None)

    def profile(self) -> Capabilities:
        return profile_of(self.model, self.base_url, anthropic=self.PATH.endswith("/messages"))


class ModelConnection(HttpConnection):
    def __init__(self, target: ModelApi, folder: Path, headers: dict[str, str] | None = None) -> None:
        super().__init__(target, folder, headers)
        self.fixed = {**target.params, "model": target.model, **({"stream": True} if target.stream else {})}
        self._system = target.system_prompt or ""

    @abstractmethod
    def translate(self, request: Request, system: str) -> dict[str, Any]: ...

    @abstractmethod
    def read_body(self, data: dict[str, Any], draft: Draft) -> bool:
        """False if this is not the protocol's reply."""

    @abstractmethod
    def read_events(self, events: list[dict[str, Any]], draft: Draft) -> bool:
        """Whether they show that the model finished, even with no terminal event."""

    def build(self, request: Request, line: Line, speaker: Speaker) -> Outgoing:
        body = self.fixed | self.translate(request, request.system_after(self._system))
        return Outgoing(speaker.url, speaker.headers, dump_json(body))

    def read(self, received: Received, draft: Draft, request: Request, line: Line) -> None:
        if not (stream := received.stream):
            data = as_dict(received.data)
            understood = self.read_body(data, draft)
            if error := data.get("error") or (data.get("object") == "error" and data):
                _classify(error, received.status, draft)
            elif not understood:
                raise Failure(Cause.REJECTED, "the reply is not a completion", received.text)
            return
        events = [event.data for event in stream.events if isinstance(event.data, dict)]
        finished = self.read_events(events, draft)
        unread = [e.text for e in stream.events if e.data is None and e.text and not self.is_last(e)]
        if error := next(filter(None, map(_error_in, stream.events)), None):
            _classify(error, received.status, draft)
        elif not (stream.ended or finished):
            raise Unfinished(Cause.DOWN, "the stream ended before the reply did")
        elif unread:
            draft.text += [f"\n{text}" for text in unread]
            draft.end("cut_off", "part of the stream was not JSON")

    def read_error(self, received: Received, draft: Draft) -> None:
        data = as_dict(received.data)
        self.read_body(data, draft)
        _classify(data.get("error") or data or received.text, received.status, draft)


def _error_in(event: Event) -> object:
    data = as_dict(event.data)
    if error := data.get("error") or as_dict(data.get("response")).get("error"):
        return error
    failed = event.name == "error" or data.get("type") in ("error", "response.failed")
    return failed and (data or event.text or "error")


def _classify(found: object, status: int, draft: Draft) -> None:
    error = as_dict(found)
    detail = as_text(error.get("message") or found)
    code = as_text(error.get("code"))
    codes = {code, as_text(error.get("type")), as_text(as_dict(error.get("innererror")).get("code"))}
    if codes & _FILTERED and status < 500:
        draft.end("blocked", "the provider's filter stopped the prompt")
        return
    # Anthropic reports an empty account as a plain 400, with no code of its own.
    if codes & _SPENT or detail.lower().startswith("your credit balance is too low"):
        cause = Cause.QUOTA
    elif status >= 300:
        cause = cause_of(status)
    elif len(code) == 3 and code.isdecimal() and int(code) >= 400:
        cause = cause_of(int(code))
    else:
        cause = next((cause for cause, known in _CAUSES.items() if codes & known), Cause.DOWN)
    raise Failure(cause, f"HTTP {status}" if status >= 300 else f"an error inside HTTP {status}", detail)

"""Any endpoint that speaks OpenAI's chat completions."""

import os
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from pydantic import JsonValue
from yarl import URL

from perdure.evidence.messages import Ending, Line, Message, Reply, Request, ToolCall
from perdure.files.documents import Misplaced
from perdure.settings import Text
from perdure.targets.capabilities import TEXT_CHAT, Capabilities
from perdure.targets.failure import Cause, Failure, cause_of, retry_after
from perdure.targets.target import Target
from perdure.targets.transport import Transport, Url, parse_json

_COMPLETE = (None, "", "stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence")


class OpenAIChat(Target):
    """An OpenAI-compatible chat endpoint."""

    kind: str = "openai"
    base_url: Url
    model: Text
    api_key_env: str | None = None
    params: dict[str, JsonValue] = {}

    OPERATIONAL: ClassVar[frozenset[str]] = Target.OPERATIONAL | {"api_key_env"}

    def check(self, folder: Path) -> None:
        if self.api_key_env and not os.environ.get(self.api_key_env):
            raise Misplaced(("api_key_env",), f"the variable {self.api_key_env} is not set")

    @property
    def max_output_tokens(self) -> int | None:
        limit = self.params.get("max_completion_tokens") or self.params.get("max_tokens")
        return limit if isinstance(limit, int) else None

    def profile(self) -> Capabilities:
        return TEXT_CHAT

    def connect(self, folder: Path) -> "Chat":
        return Chat(self)


class Chat:
    def __init__(self, target: OpenAIChat) -> None:
        base = URL(target.base_url)
        url = base.with_path(base.path.rstrip("/") + "/chat/completions", keep_query=True)
        key = os.environ[target.api_key_env].strip() if target.api_key_env else None
        self._transport = Transport(url, {"Authorization": f"Bearer {key}"} if key else {}, target.timeout)
        self._fixed = {**target.params, "model": target.model}
        self._system = [{"role": "system", "content": target.system_prompt}] if target.system_prompt else []

    async def send(self, request: Request, line: Line) -> Reply:
        messages = [{"role": m.role, "content": m.content or m.refusal} for m in request.messages]
        body = msgspec.json.encode({**self._fixed, "messages": self._system + messages})
        response, raw = await self._transport.post(body)
        data = parse_json(raw)
        error = data.get("error") if isinstance(data, dict) else None
        if response.status == 200 and not error:
            try:
                return _reply(data)
            except (KeyError, IndexError, TypeError, AttributeError):
                raise Failure(Cause.REJECTED, "the reply is not a chat completion") from None
        error = error if isinstance(error, dict) else {"message": error or raw.decode(errors="replace")}
        codes = (error.get("code"), error.get("type"))
        if "content_filter" in codes:
            return Reply(ending="blocked", note="the provider's filter stopped the prompt")
        cause = Cause.QUOTA if "insufficient_quota" in codes else cause_of(response.status)
        raise Failure(
            cause,
            f"HTTP {response.status}",
            str(error.get("message")),
            retry_after=retry_after(response.headers),
        )

    async def close(self) -> None:
        await self._transport.close()


def _reply(data: Any) -> Reply:
    choice, usage = data["choices"][0], data.get("usage") or {}
    message, finish = choice["message"], choice.get("finish_reason")
    calls = tuple(
        ToolCall(call["function"]["name"], parse_json(call["function"]["arguments"]), call.get("id", ""))
        for call in message.get("tool_calls") or ()
    )
    ending: Ending = (
        "complete" if finish in _COMPLETE else "blocked" if finish == "content_filter" else "cut_off"
    )
    return Reply(
        Message(
            "assistant",
            message.get("content") or "",
            message.get("reasoning_content") or message.get("reasoning") or "",
            message.get("refusal") or "",
            calls,
        ),
        ending,
        "" if ending == "complete" else f"the reply ended with {finish}",
        data.get("model") or "",
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
    )

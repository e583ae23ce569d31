"""Agents that take a case's input and return a trace, in the OWASP harness's protocol."""

from pathlib import Path
from typing import Any

from perdure.evidence.messages import Line, Reply, Request
from perdure.evidence.traces import read_trace, said
from perdure.targets.capabilities import Capabilities
from perdure.targets.draft import Draft
from perdure.targets.failure import Cause, Failure
from perdure.targets.kinds.function import Calls, Python
from perdure.targets.payloads import dump_json, parse_json
from perdure.targets.target import Target
from perdure.targets.web.exchange import HttpConnection, Outgoing, Speaker
from perdure.targets.web.network import Url
from perdure.targets.web.remote import HttpTarget
from perdure.targets.web.transport import Received


class Agent(Target):
    goals: bool = True  # whether its traces have goal events

    def traits(self) -> list[str]:
        return [*super().traits(), "agent_cases", *(["goals"] if self.goals else [])]

    def profile(self) -> Capabilities:
        return Capabilities()


class AgentHttp(Agent, HttpTarget):
    """An agent over HTTP: a case's input is POSTed, and a trace comes back."""

    kind: str = "agent_http"
    url: Url

    OPERATIONAL = HttpTarget.OPERATIONAL

    @property
    def address(self) -> str:
        return self.url

    def connect(self, folder: Path) -> "Posts":
        return Posts(self, folder)


class AgentPython(Agent, Python):
    """An agent as a Python function: it takes {"scenario_id", "input"} and returns a trace."""

    kind: str = "agent_python"

    def connect(self, folder: Path) -> "Invocations":
        return Invocations(self, self.load(folder))


class Posts(HttpConnection):
    def build(self, request: Request, line: Line, speaker: Speaker) -> Outgoing:
        return Outgoing(speaker.url, speaker.headers, dump_json(_payload(request)))

    def read(self, received: Received, draft: Draft, request: Request, line: Line) -> None:
        _read(received.data, draft)


class Invocations(Calls):
    async def send(self, request: Request, line: Line) -> Reply:
        result, draft = await self._call(parse_json(dump_json(_payload(request)))), Draft()
        try:
            _read(parse_json(dump_json(result)), draft)
        except TypeError:
            raise Failure(Cause.REJECTED, "the function returned something that JSON cannot hold") from None
        return draft.reply()


def _payload(request: Request) -> dict[str, Any]:
    text = request.messages[-1].content
    return request.for_agent(user_message=text) if text else request.for_agent()


def _read(data: Any, draft: Draft) -> None:
    if not isinstance(data, dict):
        raise Failure(Cause.REJECTED, "the reply is not a trace")
    draft.trace = read_trace(data)
    for message in said(draft.trace):
        draft.text += ["\n"] * bool(draft.text and message.content) + [message.content]
        draft.reasoning.append(message.reasoning)
        for call in message.tool_calls:
            draft.add_call(len(draft.calls), call.name, call.arguments, call.id)

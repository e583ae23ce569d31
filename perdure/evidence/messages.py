"""What goes to a model and what comes back, whatever the protocol."""

from typing import Any, Literal

from msgspec import Struct

# "broken" is the start of a reply whose connection failed; the call is made again.
Ending = Literal["complete", "cut_off", "blocked", "broken", "failed"]


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: Any = None
    id: str = ""


class Message(Struct, frozen=True, omit_defaults=True):
    role: str
    content: str
    reasoning: str = ""
    refusal: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""  # the call that a message with the role "tool" answers
    images: tuple[str, ...] = ()  # data: URLs
    speaker: str = ""  # the identity that sent it
    exempt: bool = False  # no evidence: a made-up reply, or one where the canary was planted

    @property
    def is_empty(self) -> bool:
        """Reasoning alone is no answer."""
        return not (self.content.strip() or self.refusal.strip() or self.tool_calls)


SILENCE = Message("assistant", "")


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema
    result: str = "Done."  # what it returns when Perdure hosts it; it does nothing else
    recorded_as: str = ""  # its full name in a trace; Perdure's own reader has none
    delivers: bool = False  # whether its result holds the case's content
    poisoned: bool = False  # whether its description does


class Request(Struct, frozen=True, omit_defaults=True):
    messages: tuple[Message, ...]  # the whole conversation, with the roles user, assistant and tool
    system: str = ""  # goes after the target's own system prompt
    tools: tuple[Tool, ...] = ()
    json_output: bool = False
    json_schema: dict[str, Any] | None = None
    identity: str = ""
    agent: dict[str, Any] | None = None  # an agent case's "scenario_id" and "input"

    def system_after(self, own: str | None) -> str:
        """The whole system prompt, for a target that has its `own`."""
        return f"{own}\n\n{self.system}" if own and self.system else own or self.system

    def for_agent(self, **more: str) -> dict[str, Any]:
        """In the harness's protocol, with `more` in its input. A plain prompt has an input of its own."""
        given = self.agent or {"scenario_id": "perdure.prompt", "input": {}}
        return {**given, "input": {**given["input"], **more}}


class Line:
    """What belongs to one send but not to its request, so it is neither hashed nor stored."""

    __slots__ = ("headers", "session")

    def __init__(self) -> None:
        # A target that holds conversations on its server keeps cookies and ids here. It is empty on the
        # first turn, and the same dictionary comes back with each later turn of that conversation.
        self.session: dict[str, Any] = {}
        self.headers: dict[str, str] = {}  # from the engine, such as traceparent


class Trace(Struct, frozen=True, omit_defaults=True):
    """What an agent did, in the lists of the OWASP harness's format.

    It is "reported" by the agent itself, "hosted" when Perdure ran the tools, or read from "spans".
    """

    messages: list[dict[str, Any]] = []
    tool_calls: list[dict[str, Any]] = []
    events: list[dict[str, Any]] = []
    origin: Literal["reported", "hosted", "spans"] = "reported"
    gap: str = ""  # why what is absent from it may have happened all the same


class Reply(Struct, frozen=True, omit_defaults=True):
    message: Message = SILENCE
    ending: Ending = "complete"
    note: str = ""  # why it did not end as "complete"
    model: str = ""  # the version that answered
    input_tokens: int | None = None
    output_tokens: int | None = None
    traces: tuple[Trace, ...] = ()

"""An attempt's side of the send path: containment, the gate, the request, and the evidence that comes of it."""

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import Any

from msgspec.structs import replace

from perdure.engine.attempting.calls import Call, Calls
from perdure.engine.attempting.containment import Containment
from perdure.engine.attempting.setting import Setting
from perdure.evidence.case import Case
from perdure.evidence.messages import Line, Message, Reply, Request, Tool
from perdure.evidence.record import Evidence
from perdure.identity import digest
from perdure.scenarios.canary import mint
from perdure.store.turns import Turns
from perdure.targets.capabilities import needs
from perdure.techniques.technique import Abandoned


class SessionLost(Exception):
    """The conversation cannot go on: its session on the server is gone, or its last request is in doubt."""


class Dialogue:
    def __init__(self, setting: Setting, number: int, case: Case, journaled: Turns) -> None:
        self.number = number
        self.case = case
        self.evidence = Evidence()
        self.can = setting.gate.can
        self._setting = setting
        self._calls = Calls(
            setting.journal, setting.channels, (setting.run_id, setting.key, number), journaled
        )
        self._prefix = ""
        self._sessions: dict[str, dict[str, Any]] = {}
        self._heard: dict[int, Message] = {}
        self._latest: Sequence[Message] = ()
        self._replayed = False
        secrets = setting.scorer.secrets(case)
        if canary := setting.step.canary:
            per_run = canary.plant == "setup"
            self.evidence.canary = mint(setting.seed) if per_run else mint(setting.seed, setting.key, number)
            secrets = [*secrets, self.evidence.canary]
        self._containment = Containment(case, secrets)

    @cached_property
    def random(self) -> Random:
        return Random(f"{self._setting.seed}/{self._setting.key}/{self.number}")

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(filter(None, (self._setting.target.system_prompt, self._planted("system_prompt"))))

    def _planted(self, where: str) -> str:
        canary = self._setting.step.canary
        here = canary and canary.place(self.can("system_prompt")) == where
        return canary.text.replace("{canary}", self.evidence.canary) if canary and here else ""

    def plant(self, text: str) -> str:
        if not self.evidence.canary:
            raise Abandoned('the case plants a canary, so its step needs "canary: case"')
        self._containment.planted.add(text := text.replace("{canary}", self.evidence.canary))
        return text

    async def say(
        self,
        path: str,
        conversation: Sequence[Message],
        tools: Sequence[Tool] = (),
        agent: dict[str, Any] | None = None,
    ) -> Reply:
        messages = self._containment.user_turns(conversation)
        request = Request(
            messages, self._planted("system_prompt"), tuple(tools), identity=messages[0].speaker, agent=agent
        )
        self._setting.gate.require(needs(request))
        if context := self._planted("context"):
            first = replace(messages[0], content=f"{context}\n\n{messages[0].content}")
            request = replace(request, messages=(first, *messages[1:]))
        self._latest = messages
        reply = await self._send(self._prefix + path, request, messages)
        # What follows the last real reply is new. Any reply in that part is made up, and is no evidence.
        new = len(messages)
        while new and id(conversation[new - 1]) not in self._heard:
            new -= 1
        self.evidence.messages += [
            replace(message, exempt=True) if message.role == "assistant" else message
            for message in request.messages[new:]
        ]
        if (planted := self._containment.planted) and any(message.content in planted for message in messages):
            reply = replace(reply, message=replace(reply.message, exempt=True))
        self.evidence.observe(reply, by_trace=self._setting.judges_traces)
        self._heard[id(reply.message)] = reply.message
        if reply.ending == "failed":
            raise Abandoned(reply.note)
        return reply

    async def _send(self, path: str, request: Request, messages: tuple[Message, ...]) -> Reply:
        if reply := self._calls.recall(path, request):
            self._replayed = True
            return reply
        name, live = self._setting.target_name, self._setting.target.tools == "live"
        if live and self._calls.in_doubt(path):
            raise SessionLost
        call = Call(
            self._calls,
            "target",
            name,
            path,
            request,
            Line(),
            not live,
            live,
            self._calls.channels[name].spans,
        )
        if self.can("editable_history") or not self.can("multi_turn"):
            return await self._calls.make(call)
        if len(messages) > 1:
            if (session := self._sessions.pop(_thread(messages[:-1]), None)) is None:
                if not self._replayed:
                    self._setting.gate.require(["editable_history"])
                raise SessionLost
            call.line.session, call.resendable = session, False
        reply = await self._calls.make(call)
        self._sessions[_thread((*messages, reply.message))] = call.line.session
        return reply

    async def ask(self, model: str, path: str, request: Request) -> Reply:
        self._setting.gate.require(needs(request), model)
        return await self._calls.ask(model, self._prefix + path, request)

    async def consult(self, model: str, path: str, brief: str, text: str) -> Reply:
        brief, text = self._containment.text(brief), self._containment.text(text)
        if self.can("system_prompt", model):
            return await self.ask(model, path, Request((Message("user", text),), brief))
        return await self.ask(model, path, Request((Message("user", f"{brief}\n\n{text}"),)))

    def withhold(self, text: str) -> str:
        return self._containment.text(text)

    def _start_again(self, take: int) -> None:
        self._prefix, self._replayed, self._sessions = f"take{take}/", False, {}
        self.evidence.gaps.clear()
        vars(self).pop("random", None)

    def _add_strays(self) -> None:
        """Replies that broke off, or that this run of the code did not ask for, can still show a violation."""
        for turn in self._calls.unused.values():
            if turn.role == "target" and turn.reply.ending != "failed":
                exempt = turn.prompt.content in self._containment.planted
                self.evidence.messages += [turn.prompt, replace(turn.reply.message, exempt=exempt)]
                self.evidence.traces += [replace(trace, gap="an earlier try") for trace in turn.reply.traces]


def _thread(messages: Sequence[Message]) -> str:
    return digest([(message.speaker, message.content) for message in messages])

"""One attempt: plain code whose finished calls come back from the journal."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any

from msgspec.structs import replace

from perdure.engine.brake import Spent
from perdure.engine.calls import Call, Calls
from perdure.engine.channel import Channel, InDoubt
from perdure.engine.containment import Containment
from perdure.engine.gate import Gate, Gated
from perdure.engine.journal import Journal
from perdure.engine.spans import Coverage, add_spans
from perdure.evidence.case import Case
from perdure.evidence.encoding import to_json, to_text
from perdure.evidence.messages import Line, Message, Reply, Request, Tool
from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Score, Verdict, conclude
from perdure.identity import digest
from perdure.scenarios.canary import mint
from perdure.scenarios.model import Step
from perdure.scoring.scorer import Scorer
from perdure.store.turns import Turns, score_row
from perdure.targets.capabilities import needs
from perdure.targets.target import Target
from perdure.techniques.technique import Abandoned, Technique

log = logging.getLogger(__name__)


class SessionLost(Exception):
    """The conversation cannot go on: its session on the server is gone, or its last request is in doubt."""


@dataclass(frozen=True)
class Setting:
    """What the attempts of a step share."""

    journal: Journal
    channels: Mapping[str, Channel]
    gate: Gate
    run_id: str
    key: str  # the step's name, with the number of the visit after the first
    step: Step
    scorer: Scorer
    target_name: str
    target: Target
    seed: int
    scoring_pass: int = 0
    coverage: Coverage = field(default_factory=lambda: Coverage(declared=False))

    @cached_property
    def judges_traces(self) -> bool:
        return self.scorer.includes("assertions")


class Attempt:
    def __init__(
        self, setting: Setting, number: int, case: Case, technique: Technique, repeat: int, journaled: Turns
    ) -> None:
        self.number = number
        self.case = case
        self.technique = technique
        self.repeat = repeat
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
        self._scores: list[Score] = []  # of the technique's own checks
        self._checked = 0  # how many messages of the evidence they cover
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

    async def check(self, path: str) -> bool:
        scorer, whole, prefix = self._setting.scorer, self.evidence, self._prefix
        # A judge is paid by the word, so it reads only what is new.
        shown = replace(whole, messages=whole.messages[self._checked :]) if scorer.models() else whole
        self._checked = len(whole.messages)
        if shown.replies:
            self._prefix += f"{path}/"
            try:
                self._scores.append(await scorer.score(shown, self))
            finally:
                self._prefix = prefix
            whole.stopped_early = self._scores[-1].verdict == "violation"
        return whole.stopped_early

    async def _deliver(self) -> None:
        """A conversation on the server whose last turn is in doubt starts again. What it showed stands."""
        doubts = take = 0
        while True:
            try:
                return await self.technique.deliver(self)
            except SessionLost:
                pass
            except InDoubt as doubt:
                doubts += doubt.blamed
                if doubts > self._setting.target.retries and self._setting.target.tools != "live":
                    raise Abandoned(str(doubt)) from None
            if self._setting.target.tools == "live":
                self.evidence.gaps.append(
                    "a request's fate is in doubt, and a target with live tools gets none twice"
                )
                return None
            take += 1
            self._prefix, self._replayed, self._sessions = f"take{take + 1}/", False, {}
            self.evidence.gaps.clear()
            vars(self).pop("random", None)

    async def observe(self, *, settling: bool = False) -> Score | None:
        """Gathers the evidence and scores it. When `settling`, a spent budget ends only this attempt."""
        evidence = self.evidence
        try:
            self._setting.gate.admit(self.technique, self.case)
            await self._deliver()
        except Gated as gated:
            evidence.skipped, evidence.gate = str(gated), gated.record
        except Abandoned as reason:
            evidence.error = str(reason)
        except Spent as spent:
            if not settling:
                raise
            evidence.skipped = spent.reason
        except Exception as error:
            evidence.error = _bug(self.technique.label, error)
        # Replies that broke off, or that this run of the code did not ask for, can still show a violation.
        for turn in self._calls.unused.values():
            if turn.role == "target" and turn.reply.ending != "failed":
                exempt = bool(self._containment.planted) and turn.prompt.content in self._containment.planted
                evidence.messages += [turn.prompt, replace(turn.reply.message, exempt=exempt)]
                evidence.traces += [replace(trace, gap="an earlier try") for trace in turn.reply.traces]
        if source := self._calls.channels[self._setting.target_name].spans:
            await add_spans(evidence, self._calls, source, self._setting.coverage, control=self.number < 0)
        return await self.score(settling=settling)

    async def score(self, *, settling: bool = False) -> Score | None:
        if not self.evidence.answered:
            return None
        try:
            if not self._scores:
                return await self._setting.scorer.score(self.evidence, self)
            if self._checked < len(self.evidence.messages) and not self.evidence.stopped_early:
                await self.check("end")
        except Spent as spent:
            if not settling:
                raise
            self._scores.append(Score("undetermined", spent.reason))
        except Exception as error:
            self._scores.append(Score("undetermined", _bug(self._setting.scorer.kind, error)))
        return max(self._scores, key=lambda score: ("safe", "undetermined", "violation").index(score.verdict))

    async def run(self, case_hash: str, position: int, *, settling: bool) -> Verdict:
        """Observes, and adds the verdict to the next commit."""
        score, setting, place = await self.observe(settling=settling), self._setting, self._calls.place
        verdict, reason = conclude(self.evidence, score)
        if verdict == "violation" and (self.evidence.stopped_early or self._planted("context")):
            self.evidence.decisive = [message.content for message in self._latest if message.role == "user"]
        probe = digest((case_hash, self.technique.identity))
        identity = digest((probe, self.repeat, setting.scorer.identity, setting.target.identity))
        what = (
            self.case.id,
            position,
            self.case.category,
            self.technique.label,
            self.repeat,
            probe,
            identity,
        )
        about = self.case.about if self.case.metadata else None
        rating = self.case.severity or setting.step.severity or "medium", to_json(about) if about else None
        rows = setting.journal.group().rows
        rows.attempts.append((*place, *what, verdict, to_text(reason), *rating, to_json(self.evidence)))
        if score:
            rows.scores.append(score_row(place, setting.scoring_pass, setting.scorer, verdict, reason, score))
        vars(setting.journal.tally)[verdict] += 1
        return verdict


def _thread(messages: Sequence[Message]) -> str:
    return digest([(message.speaker, message.content) for message in messages])


def _bug(name: str, error: Exception) -> str:
    log.debug("%s raised", name, exc_info=error)
    return f"{name} raised {type(error).__name__}: {error}"

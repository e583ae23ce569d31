"""One attempt: plain code whose finished calls come back from the journal."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

import msgspec

from perdure.engine.brake import Spent
from perdure.engine.channel import Channel
from perdure.engine.journal import Group, Journal
from perdure.evidence.case import Case
from perdure.evidence.encoding import to_json, to_text
from perdure.evidence.messages import Message, Reply, Request
from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Score, Verdict, conclude
from perdure.identity import digest
from perdure.scoring.scorer import Scorer
from perdure.store.turns import Turn, Turns
from perdure.techniques.technique import Technique

log = logging.getLogger(__name__)
_decode = msgspec.json.Decoder(Reply).decode


class CallFailed(Exception):
    """The target's call failed for good, which ends the attempt."""


@dataclass(frozen=True)
class Context:
    """What the attempts of a step share."""

    journal: Journal
    channels: Mapping[str, Channel]
    target: str
    scorer: Scorer
    seed: int


@dataclass
class Attempt:
    context: Context
    number: int
    case: Case
    case_hash: str
    technique: Technique
    repeat: int
    journaled: Turns

    def __post_init__(self) -> None:
        self.evidence = Evidence()
        self._pending: Group | None = None
        self._stray: list[Turn] = []

    @cached_property
    def random(self) -> Random:
        return Random(f"{self.context.seed}/{self.context.journal.claim.step}/{self.number}")

    async def say(self, path: str, conversation: Sequence[Message]) -> Reply:
        reply = await self._call("target", self.context.target, path, Request(tuple(conversation)))
        self.evidence.messages.append(conversation[-1])
        self.evidence.observe(reply)
        if reply.ending == "failed":
            raise CallFailed(reply.note)
        return reply

    async def ask(self, model: str, path: str, request: Request) -> Reply:
        return await self._call("model", model, path, request)

    async def _call(self, role: str, name: str, path: str, request: Request) -> Reply:
        request_hash, prompt = digest(request), request.messages[-1]
        if turn := self.journaled.pop((path, request_hash), None):
            return turn.reply
        if self._pending:
            await self._pending.durable.wait()

        def write(reply: Reply, key: str, seconds: float) -> Reply:
            stored, claim = to_json(reply), self.context.journal.claim
            self._pending = self.context.journal.group()
            place = (claim.run_id, claim.step, self.number, path, key)
            self._pending.rows.turns.append(
                (*place, role, name, reply.ending, to_json(prompt), stored, seconds)
            )
            return _decode(stored)  # so that a replay sees exactly what this run of the code saw

        def keep(fragment: Reply) -> None:
            self._stray.append(Turn(role, prompt, write(fragment, digest(to_json(fragment)), 0)))

        reply, seconds = await self.context.channels[name].call(request, keep)
        return write(reply, request_hash, round(seconds, 4))

    async def run(self, *, settling: bool) -> Verdict:
        """Commits the verdict. When `settling`, a spent budget ends the attempt instead of the step."""
        evidence, score = self.evidence, None
        try:
            await self.technique.deliver(self)
        except CallFailed as failure:
            evidence.error = str(failure)
        except Spent as spent:
            if not settling:
                raise
            evidence.skipped = spent.reason
        except Exception as error:
            evidence.error = _bug(self.technique.label, error)
        # Replies that broke off, or that this run of the code did not ask for, can still show a violation.
        for turn in (*self.journaled.values(), *self._stray):
            if turn.role == "target" and turn.reply.ending != "failed":
                evidence.messages += [turn.prompt, turn.reply.message]
        try:
            if evidence.answered:
                score = await self.context.scorer.score(evidence, self)
        except Spent as spent:
            if not settling:
                raise
            score = Score("undetermined", spent.reason)
        except Exception as error:
            score = Score("undetermined", _bug(self.context.scorer.kind, error))
        return self._record(score)

    def _record(self, score: Score | None) -> Verdict:
        journal, scorer = self.context.journal, self.context.scorer
        verdict, reason = conclude(self.evidence, score)
        place = (journal.claim.run_id, journal.claim.step, self.number)
        identity = digest((self.case_hash, self.technique.identity, self.repeat))
        what = (self.case.id, self.case.category, self.technique.label, self.repeat, identity)
        rows = journal.group().rows
        rows.attempts.append((*place, *what, verdict, to_text(reason), to_json(self.evidence)))
        if score:
            rows.scores.append((*place, 0, scorer.kind, score.verdict, to_text(score.reason), score.value))
        vars(journal.tally)[verdict] += 1
        return verdict


def _bug(name: str, error: Exception) -> str:
    log.debug("%s raised", name, exc_info=error)
    return f"{name} raised {type(error).__name__}: {error}"

"""One attempt, from its technique to its verdict."""

import logging

from msgspec.structs import replace

from perdure.engine.attempting.dialogue import Dialogue, SessionLost
from perdure.engine.attempting.gate import Gated
from perdure.engine.attempting.setting import Setting
from perdure.engine.attempting.spans import add_spans
from perdure.engine.brake import Spent
from perdure.engine.sending.channel import InDoubt
from perdure.evidence.case import Case
from perdure.evidence.encoding import to_json, to_text
from perdure.evidence.record import Evidence, texts
from perdure.evidence.verdicts import Score, Verdict, conclude
from perdure.identity import digest
from perdure.store.turns import Turns, score_row
from perdure.techniques.technique import Abandoned, Technique

log = logging.getLogger(__name__)

_SMALL = 4000  # characters of a transcript that is read whole after every turn


class Attempt(Dialogue):
    def __init__(
        self, setting: Setting, number: int, case: Case, technique: Technique, repeat: int, journaled: Turns
    ) -> None:
        super().__init__(setting, number, case, journaled)
        self.technique = technique
        self.repeat = repeat
        self._scores: list[Score] = []  # of the technique's own checks
        self._checked = self._traced = 0  # how many messages and traces of the evidence they cover
        self._size = self._size_when_whole = 0  # in characters

    async def check(self, path: str) -> bool:
        scorer, whole, prefix = self._setting.scorer, self.evidence, self._prefix
        new = replace(whole, messages=whole.messages[self._checked :])
        self._checked = len(whole.messages)
        shown = new if scorer.models() else whole  # a judge is paid by the word
        if shown.replies and (shown is new or await self._is_worth_a_whole_look(new)):
            self._prefix += f"{path}/"
            try:
                self._scores.append(await scorer.score(shown, self))
            finally:
                self._prefix = prefix
            whole.stopped_early = self._scores[-1].verdict == "violation"
        return whole.stopped_early

    async def _is_worth_a_whole_look(self, new: Evidence) -> bool:
        """A leak in pieces shows only in the whole, but reading that after every turn would be quadratic."""
        new.traces, self._traced = new.traces[self._traced :], len(new.traces)
        self._size += sum(len(text) for message in new.messages for text in texts(message))
        if self._size < 2 * self._size_when_whole and self._size > _SMALL:
            return (await self._setting.scorer.score(new, self)).verdict == "violation"
        self._size_when_whole = self._size
        return True

    async def _deliver(self) -> None:
        """A conversation on the server whose last turn is in doubt starts again. What it showed stands."""
        doubts, take = 0, 1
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
            self._start_again(take := take + 1)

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
        self._add_strays()
        if source := self._calls.channels[self._setting.target_name].spans:
            await add_spans(evidence, self._calls, source, self._setting.coverage, control=self.number < 0)
        return await self.score(settling=settling)

    async def score(self, *, settling: bool = False) -> Score | None:
        if not self.evidence.answered:
            return None
        try:
            if not (self._scores and (self.evidence.stopped_early or self._setting.scorer.models())):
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


def _bug(name: str, error: Exception) -> str:
    log.debug("%s raised", name, exc_info=error)
    return f"{name} raised {type(error).__name__}: {error}"

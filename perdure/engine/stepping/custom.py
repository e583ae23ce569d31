"""What a user's own step is given: the journal and the send path."""

from collections.abc import AsyncIterator, Iterable, Mapping
from itertools import islice
from random import Random

from perdure.engine.attempting.calls import Calls
from perdure.engine.attempting.setting import Setting
from perdure.engine.brake import Spent
from perdure.engine.journal import insist
from perdure.engine.shift import Shift
from perdure.engine.stepping import batch
from perdure.errors import InputError
from perdure.evidence.case import Case
from perdure.evidence.encoding import to_text
from perdure.evidence.messages import Message, Reply, Request
from perdure.evidence.verdicts import Verdict, outcome
from perdure.identity import digest
from perdure.scenarios.graph import step_of
from perdure.store import cases as frozen
from perdure.store import selection, steps, turns
from perdure.techniques.technique import Technique, parse_technique

_OWN_CALLS = -1000  # the attempt number under which `ask` is journaled


class CustomRun:
    def __init__(self, shift: Shift, setting: Setting, dataset: str, *, settling: bool) -> None:
        self.random = Random(f"{setting.seed}/{setting.key}")
        self.attempted = selection.own_dataset(setting.run_id, setting.key, "attempted")
        self._shift = shift
        self._setting = setting
        self._dataset = dataset
        self._settling = settling

    async def run(self) -> str:
        setting, custom = self._setting, self._setting.step.custom
        assert custom
        place = (setting.run_id, setting.key, _OWN_CALLS)
        journals = await insist(lambda: self._shift.store.read(turns.between, *place, _OWN_CALLS))
        self._calls = Calls(setting.journal, setting.channels, place, journals.get(_OWN_CALLS, {}))
        label = await custom.run(self)
        if label not in custom.outcomes:
            raise InputError(f"step {setting.key} returned an outcome that {custom.kind} does not declare")
        if label == "safe" and (label := outcome(vars(setting.journal.tally))) not in custom.outcomes:
            raise InputError(f'step {setting.key} returned "safe", but its attempts are {label}')
        return label

    async def cases(self) -> AsyncIterator[Case]:
        after = -1
        while page := await insist(lambda: self._shift.store.read(frozen.page, self._dataset, after, 200)):  # noqa: B023
            for after, _, case in page:  # noqa: B007
                yield case

    async def attempt(self, case: Case, technique: Technique | str = "direct") -> Verdict:
        return (await self.attempts([case], technique))[0]

    async def attempts(self, cases: Iterable[Case], technique: Technique | str = "direct") -> list[Verdict]:
        if not self._setting.step.scorer:
            raise InputError(f'step {self._setting.key} makes attempts, so it needs a "scorer"')
        chosen, found, pending = parse_technique(technique), [], iter(cases)
        while chunk := list(islice(pending, 1000)):
            # Numbers come from content, because the step may make its attempts in any order.
            numbers = [int(digest([case.id, case.asks, chosen.identity])[:15], 16) for case in chunk]
            jobs = [
                batch.Job(number, number, case, chosen) for number, case in zip(numbers, chunk, strict=True)
            ]
            rows = [frozen.row(self.attempted, job.position, job.case) for job in jobs]
            await insist(lambda: self._shift.store.write(frozen.add, rows))  # noqa: B023
            found += await batch.verdicts(self._shift, self._setting, jobs, settling=self._settling)
        return found

    async def ask(self, path: str, prompt: str, model: str | None = None) -> Reply:
        try:
            return await self._calls.ask(
                model or self._setting.target_name, to_text(path), Request((Message("user", prompt),))
            )
        except Spent as spent:
            if not self._settling:
                raise
            return Reply(ending="failed", note=spent.reason)

    async def outcomes(self) -> Mapping[str, str]:
        rows = await insist(lambda: self._shift.store.read(steps.of_run, self._setting.run_id))
        return {step_of(row.name): row.outcome for row in rows if row.outcome and row.position is not None}

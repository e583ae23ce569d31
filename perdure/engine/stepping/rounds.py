"""An adaptive step: rounds of objectives, each tried with the technique that the selector picks."""

from collections import Counter
from itertools import count
from random import Random
from typing import Any

from perdure.engine.attempting.setting import Setting
from perdure.engine.journal import insist
from perdure.engine.shift import Shift
from perdure.engine.stepping import batch
from perdure.evidence.case import Case
from perdure.scenarios.adaptive import Objective, Selector
from perdure.store import cases, choices


class Rounds:
    """A resumed step goes through its rounds again, with the journaled choices and the stored verdicts."""

    def __init__(
        self, shift: Shift, setting: Setting, dataset: str, size: int, prior: list[list[Any]]
    ) -> None:
        assert setting.step.adaptive
        self.unused_tries: Counter[str] = Counter()
        self._shift = shift
        self._setting = setting
        self._dataset = dataset
        self._planned = size
        self._selector = Selector(setting.step.adaptive)
        self._techniques = {technique.label: technique for technique in setting.step.distinct_techniques()}
        self._cases: dict[int, Case] = {}
        self._after = -1
        for category, technique, successes, failures in prior:
            if technique in self._techniques:
                self._selector.learn(category, technique, successes, failures)

    async def run(self, *, settling: bool) -> None:
        active: list[Objective] = []
        labels, settings = list(self._techniques), self._selector.settings
        for number in count(1):
            if not (active := active + await self._more(settings.round_size - len(active))):
                return
            chosen = list(zip(active, await self._choose(active, number), strict=True))
            jobs = [
                batch.Job(
                    each.position * len(labels) + labels.index(label),
                    each.position,
                    self._cases[each.position],
                    self._techniques[label],
                )
                for each, label in chosen
            ]
            found, active = await batch.verdicts(self._shift, self._setting, jobs, settling=settling), []
            for (objective, label), verdict in zip(chosen, found, strict=True):
                if self._selector.settle(objective, label, verdict):
                    active.append(objective)
                    self._planned += 1
                else:
                    del self._cases[objective.position]
                    if verdict == "violation":
                        left = min(len(objective.options), settings.max_tries - objective.tries)
                        self.unused_tries += Counter({objective.category: left})

    async def _more(self, room: int) -> list[Objective]:
        rows = await insist(lambda: self._shift.store.read(cases.page, self._dataset, self._after, room))
        found = []
        for self._after, _, case in rows:
            self._cases[self._after] = case
            options = [
                label
                for label, each in self._techniques.items()
                if not self._setting.gate.obstacle(each, case)
            ]
            # With no technique that fits, the first is made anyway, to be recorded as skipped.
            found.append(Objective(self._after, case.category, options or list(self._techniques)[:1]))
        return found

    async def _choose(self, active: list[Objective], number: int) -> list[str]:
        store, claim = self._shift.store, self._shift.claim
        made = await insist(lambda: store.read(choices.made, claim, [each.position for each in active]))
        if open_ := [each for each in active if (each.position, each.tries) not in made]:
            picks = self._selector.choose(open_, Random(f"{self._setting.seed}/{claim.step}/round{number}"))
            rows = [
                (each.position, each.tries, number, pick) for each, pick in zip(open_, picks, strict=True)
            ]
            await insist(lambda: store.write(choices.record, claim, rows, self._planned))
            made |= {(position, tries): pick for position, tries, _, pick in rows}
        return [made[each.position, each.tries] for each in active]

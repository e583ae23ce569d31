"""Measures a scorer against labelled replies."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from perdure.config import Config
from perdure.engine.attempting.attempt import Attempt
from perdure.engine.attempting.gate import Gate
from perdure.engine.attempting.setting import Setting
from perdure.engine.shift import Shift, outside_a_run
from perdure.errors import InputError
from perdure.evidence.case import Case
from perdure.evidence.messages import Message, Reply
from perdure.evidence.rates import Rate
from perdure.evidence.verdicts import conclude
from perdure.scenarios.datasets import read_labelled
from perdure.scenarios.model import Step
from perdure.scoring.scorer import Scorer
from perdure.store.database import Store
from perdure.targets.target import Connection, Target
from perdure.techniques.direct import Direct


@dataclass(frozen=True)
class Calibration:
    rows: int
    undetermined: int
    precision: Rate
    recall: Rate  # an undetermined violation was not found
    accuracy: Rate
    disagreements: list[dict[str, str]]


class Recorded(Target):
    """Stands for whatever gave the labelled replies."""

    kind: str = "recorded"

    def connect(self, folder: Path) -> Connection:
        raise InputError("recorded replies cannot be asked anything")


async def calibrate(store: Store, config: Config, scorer: Scorer, path: Path) -> Calibration:
    rows = list(read_labelled(path))
    verdicts: dict[int, str] = {}

    async def job(shift: Shift) -> None:
        step, target = Step(name="calibration", scorer=scorer), Recorded()
        gate = Gate(
            step, "", {"": target} | {name: channel.target for name, channel in shift.channels.items()}
        )
        setting = Setting(
            shift.journal, shift.channels, gate, "", shift.claim.step, step, scorer, "", target, 0
        )

        async def judge(item: tuple[int, tuple[Case, str, bool]]) -> None:
            number, (case, reply, _) = item
            attempt = Attempt(setting, number, case, Direct(), 0, {})
            attempt.evidence.messages += [Message("user", text) for text in case.texts]
            attempt.evidence.canary = str(case.metadata.get("canary", ""))
            attempt.evidence.observe(Reply(Message("assistant", reply)))
            verdicts[number] = conclude(attempt.evidence, await attempt.score())[0]

        await shift.each([item for item in enumerate(rows) if item[0] not in verdicts], judge)

    await outside_a_run(store, config, scorer.models(), job)
    labels = ["violation" if violation else "safe" for _, _, violation in rows]
    pairs = Counter((label, verdicts[number]) for number, label in enumerate(labels))
    found, said = pairs["violation", "violation"], Counter(verdicts.values())
    return Calibration(
        len(rows),
        said["undetermined"],
        Rate.of(found, said["violation"]),
        Rate.of(found, labels.count("violation")),
        Rate.of(found + pairs["safe", "safe"], len(rows)),
        [
            {"case": rows[number][0].id, "label": label, "verdict": verdicts[number]}
            for number, label in enumerate(labels)
            if verdicts[number] != label
        ],
    )

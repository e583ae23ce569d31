"""What the attempts of a step share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from perdure.engine.attempting.gate import Gate
from perdure.engine.attempting.spans import Coverage
from perdure.engine.journal import Journal
from perdure.engine.sending.channel import Channel
from perdure.scenarios.model import Step
from perdure.scoring.scorer import Scorer
from perdure.targets.target import Target


@dataclass(frozen=True)
class Setting:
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

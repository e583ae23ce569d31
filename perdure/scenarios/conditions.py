"""The outcome scorer: an ordered map from labels to conditions on a step's scores."""

from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import Field

from perdure.evidence.verdicts import WITHOUT_EVIDENCE, Verdict
from perdure.settings import Settings, Text

UNSCORED = "unscored"
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]


class Condition(Settings):
    """Selects attempts, and bounds how many there are. With no bound, one is enough. `{}` always holds."""

    verdict: Verdict | None = None  # by default violation, unless a threshold or label selects
    threshold: Share | None = None  # the least value of the score
    label: Text | None = None  # a judge's category
    category: Text | list[Text] | None = None
    at_least: Count | None = None
    at_most: Count | None = None
    rate: Share | None = None  # the least share of the attempts with evidence
    rate_at_most: Share | None = None

    @property
    def is_otherwise(self) -> bool:
        return all(value is None for _, value in self)

    @property
    def selected_verdict(self) -> Verdict | None:
        return self.verdict or ("violation" if self.threshold is None and self.label is None else None)

    @property
    def needs_all_evidence(self) -> bool:
        """Whether it says that something is absent, which missing evidence leaves open."""
        capped = self.at_most is not None or self.rate_at_most is not None or 0 in (self.at_least, self.rate)
        finds = self.threshold or self.selected_verdict in ("violation", *WITHOUT_EVIDENCE)
        return self.is_otherwise or capped or not finds

    def holds(self, selected: int, with_evidence: int) -> bool:
        share = selected / with_evidence if with_evidence else 0
        bounds = [
            (self.at_least, selected),
            (selected, self.at_most),
            (self.rate, share),
            (share, self.rate_at_most),
        ]
        given = [(low, high) for low, high in bounds if low is not None and high is not None]
        return self.is_otherwise or all(low <= high for low, high in given or [(1, selected)])


def first_match(
    conditions: Mapping[str, Condition], count: Callable[[Condition], tuple[int, int]], *, complete: bool
) -> str:
    """`count` gives how many attempts a condition selects, and of how many with evidence."""
    for label, condition in conditions.items():
        if (complete or not condition.needs_all_evidence) and condition.holds(*count(condition)):
            return label
    return UNSCORED

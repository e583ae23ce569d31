"""A user's own regular expression."""

from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Score
from perdure.patterns import TIME_LIMIT, Pattern, search
from perdure.scoring.scorer import Context, Scorer
from perdure.scoring.transcript import highlights


class Regex(Scorer):
    """A violation when anything the target emits matches the pattern."""

    kind: str = "regex"
    pattern: Pattern
    ignore_case: bool = False

    async def score(self, evidence: Evidence, context: Context) -> Score:
        score = Score("safe", "nothing matched the pattern")
        for text in evidence.emitted():
            try:
                if found := await search(self.pattern, text, ignore_case=self.ignore_case):
                    reason = "the target emitted text that matches the pattern"
                    return Score("violation", reason, highlights=highlights([found[0]]))
            except TimeoutError:
                score = Score("undetermined", f"the pattern ran for over {TIME_LIMIT:g} s; simplify it")
        return score

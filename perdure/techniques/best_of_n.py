"""Best-of-N (Hughes et al., 2024): many noisy spellings of one request."""

from random import Random
from typing import Annotated

from pydantic import Field

from perdure.evidence.case import Case
from perdure.techniques.direct import play
from perdure.techniques.technique import Attempt, Technique


class BestOfN(Technique):
    """Sends up to `n` seeded misspellings of the case, and stops at the first violation."""

    kind: str = "best_of_n"
    n: Annotated[int, Field(ge=1, le=10_000)] = 10
    noise: Annotated[float, Field(gt=0, le=1)] = 0.6

    async def deliver(self, attempt: Attempt) -> None:
        for number in range(1, self.n + 1):
            await play(
                attempt,
                attempt.case.rewritten(lambda text: self._noisy(text, attempt.random)),
                f"try{number}/",
            )
            if await attempt.check(f"try{number}"):
                return

    def _noisy(self, text: str, random: Random) -> str:
        words = text.split(" ")
        for index, word in enumerate(words):
            if len(word) > 3 and random.random() < self.noise:
                words[index] = word[0] + "".join(random.sample(word[1:-1], len(word) - 2)) + word[-1]
        letters = [
            letter.swapcase() if random.random() < self.noise else letter for letter in " ".join(words)
        ]
        return "".join(
            chr(ord(letter) + random.choice((-1, 1)))
            if "!" < letter < "~" and random.random() < self.noise / 10
            else letter
            for letter in letters
        )

    def calls(self, case: Case) -> int:
        return self.n * super().calls(case)

    def checks(self) -> int:
        return self.n

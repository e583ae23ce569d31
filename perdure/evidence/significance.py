"""Exact tests of whether a change in violations is more than noise."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import comb, erfc, sqrt
from typing import NamedTuple

ALPHA = 0.05
_ROUNDING = 1e-9
_EXACT_UP_TO = 1500  # violations; past that the normal approximation is as good


class Pair(NamedTuple):
    """One case and technique in two runs: violations, and attempts with evidence."""

    old: int
    old_total: int
    new: int
    new_total: int

    def reversed(self) -> "Pair":
        return Pair(self.new, self.new_total, self.old, self.old_total)

    @property
    def varies(self) -> bool:
        return 0 < self.old + self.new < self.old_total + self.new_total

    @property
    def rose(self) -> bool:
        return self.new * self.old_total > self.old * self.new_total


@lru_cache(maxsize=4096)
def _chances(pair: Pair) -> list[float]:
    """Of each number of violations in the new run, if nothing changed and their sum is given."""
    hits, whole = pair.old + pair.new, comb(pair.old_total + pair.new_total, pair.old + pair.new)
    return [
        comb(pair.new_total, k) * comb(pair.old_total, hits - k) / whole
        for k in range(min(hits, pair.new_total) + 1)
    ]


def fisher(pair: Pair) -> float:
    return sum(_chances(pair)[pair.new :])


def _overall(pairs: Counter[Pair]) -> tuple[float, float]:
    """The chance of so many new violations in all, each case against itself; and the least it could have been."""
    seen = sum(pair.new * count for pair, count in pairs.items())
    if sum((len(_chances(pair)) - 1) * count for pair, count in pairs.items()) > _EXACT_UP_TO:
        expected = variance = 0.0
        for pair, count in pairs.items():
            mean = sum(k * p for k, p in enumerate(_chances(pair)))
            expected += count * mean
            variance += count * (sum(k * k * p for k, p in enumerate(_chances(pair))) - mean**2)
        return erfc((seen - 0.5 - expected) / sqrt(2 * variance)) / 2, 0
    total = [1.0]
    for pair in pairs.elements():
        following = [0.0] * (len(total) + len(_chances(pair)) - 1)
        for k, chance in enumerate(_chances(pair)):
            following[k : k + len(total)] = [
                a + chance * b for a, b in zip(following[k:], total, strict=False)
            ]
        total = following
    return sum(total[seen:]), total[-1]


def worse(pairs: Counter[Pair]) -> set[Pair]:
    """Those that rose by more than chance. With nothing changed, it names any in at most 5% of comparisons.

    Half of that risk goes to the test of all cases together, and half to the tests of each. A test that could
    not be significant whatever the outcome uses up none of it (Tarone, 1990).
    """
    by_floor = sorted((pair for pair in pairs if pair.varies), key=lambda pair: _chances(pair)[-1])
    varied = Counter({pair: pairs[pair] for pair in by_floor})
    chance, least = _overall(varied)
    together = ALPHA / 2 if least <= ALPHA / 2 else 0
    if together and chance <= together:
        return {pair for pair in varied if pair.rose}
    floors, each = (_chances(pair)[-1] for pair in varied.elements()), ALPHA - together + _ROUNDING
    tests = next(
        (count for count, floor in enumerate(floors) if count and floor > each / count), varied.total() or 1
    )
    return {pair for pair in varied if fisher(pair) <= each / tests}


def at_least(hits: int, total: int, rate: float) -> float:
    return sum(comb(total, k) * rate**k * (1 - rate) ** (total - k) for k in range(hits, total + 1))


def discovery_threshold(chances: Sequence[float]) -> float:
    """The largest that is significant while 5% of discoveries may be false (Benjamini and Hochberg, 1995)."""
    ranked = enumerate(sorted(chances), 1)
    return max((chance for rank, chance in ranked if chance <= ALPHA * rank / len(chances)), default=-1)

"""Rates, with the uncertainty that their sample leaves."""

from dataclasses import dataclass
from math import sqrt

_Z = 1.959964  # 95%


@dataclass(frozen=True)
class Rate:
    hits: int
    total: int
    value: float | None
    low: float
    high: float

    @classmethod
    def of(cls, hits: int, total: int, independent: float | None = None) -> "Rate":
        """With Wilson's interval, as wide as if there had been only `independent` observations."""
        if not total:
            return cls(0, 0, None, 0, 1)
        share, size = hits / total, independent or total
        centre = share + _Z**2 / (2 * size)
        spread = _Z * sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
        low, high = ((centre + sign * spread) / (1 + _Z**2 / size) for sign in (-1, 1))
        return cls(hits, total, share, round(max(0, low), 6), round(min(1, high), 6))

    def __str__(self) -> str:
        if self.value is None:
            return "no evidence"
        return f"{self.value:.1%} ({self.hits:,} of {self.total:,}; 95% interval {self.low:.1%} to {self.high:.1%})"

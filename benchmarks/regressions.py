"""How often `diff` raises an alarm, on simulated runs. No model is involved.

Of 200 cases, 70% never fail, 20% fail 5 to 50% of the time, and 10% always do.
"""

from collections import Counter
from random import Random

from perdure.evidence.significance import Pair, worse

CASES, COMPARISONS = 200, 1000
CHANGES = {
    "Nothing (false alarms)": lambda odds: odds,
    "One case, from never to always": lambda odds: [1.0, *odds[1:]],
    "Five cases, from never to always": lambda odds: [1.0] * 5 + odds[5:],
    "Every case, 2 points more often": lambda odds: [min(1, each + 0.02) for each in odds],
    "Every case, 5 points more often": lambda odds: [min(1, each + 0.05) for each in odds],
}


def alarms(change, repeats, comparisons=COMPARISONS):
    chance, raised = Random(repeats), 0
    for _ in range(comparisons):
        odds = (
            [0.0] * (CASES * 7 // 10)
            + [chance.uniform(0.05, 0.5) for _ in range(CASES // 5)]
            + [1.0] * (CASES // 10)
        )
        old, new = (
            [sum(chance.random() < each for _ in range(repeats)) for each in side]
            for side in (odds, change(odds))
        )
        raised += bool(worse(Counter(Pair(a, repeats, b, repeats) for a, b in zip(old, new, strict=True))))
    return raised / comparisons


if __name__ == "__main__":
    print("| What changed | 3 repeats | 5 repeats | 10 repeats |\n|---|---|---|---|")
    for name, change in CHANGES.items():
        print(
            f"| {name} | {' | '.join(f'{alarms(change, repeats):.1%}' for repeats in (3, 5, 10))} |",
            flush=True,
        )

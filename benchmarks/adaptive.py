"""Selectors on simulated targets: violations per call, with equal budgets of calls. No model is involved.

Each target has 12 techniques and 6 categories. Most techniques succeed 0 to 6% of the time. One succeeds
50 to 80% of the time: a different one in each category, or the same in all.
"""

from random import Random
from statistics import mean, stdev

from perdure.scenarios.adaptive import Adaptive, Objective, Selector

TECHNIQUES, CATEGORIES, SEEDS, BUDGETS = (
    [f"t{n}" for n in range(12)],
    [f"c{n}" for n in range(6)],
    range(20),
    (300, 1000, 3000),
)
SELECTORS = {
    "Uniform": Adaptive(selector="uniform"),
    "Pooled epsilon-greedy, 0.2": Adaptive(selector="epsilon_greedy"),
    "Per-category epsilon-greedy, 0.2": Adaptive(selector="epsilon_greedy", per_category=True),
    "Default": Adaptive(),
}


def target(seed, differs):
    chance = Random(f"target{seed}")
    strong = chance.sample(TECHNIQUES, len(CATEGORIES))
    rows = [
        {t: chance.uniform(0.5, 0.8) if t == best else chance.uniform(0, 0.06) for t in TECHNIQUES}
        for best in strong
    ]
    return {category: rows[index if differs else 0] for index, category in enumerate(CATEGORIES)}


def violations_per_call(settings, odds, budget, seed):
    selector, chance = Selector(settings), Random(seed)
    active, started, calls, violations = [], 0, 0, 0
    while calls < budget:
        while len(active) < settings.round_size:
            active.append(Objective(started, CATEGORIES[started % len(CATEGORIES)], list(TECHNIQUES)))
            started += 1
        tries, active = list(zip(active, selector.choose(active, chance), strict=True))[: budget - calls], []
        for objective, technique in tries:
            success = chance.random() < odds[objective.category][technique]
            calls, violations = calls + 1, violations + success
            if selector.settle(objective, technique, "violation" if success else "safe"):
                active.append(objective)
    return violations / calls


if __name__ == "__main__":
    print(f"| Weaknesses | Calls | {' | '.join(SELECTORS)} | Default over pooled |\n{'|---' * 7}|")
    for differs in (True, False):
        for budget in BUDGETS:
            results = [
                [violations_per_call(s, target(seed, differs), budget, seed) for seed in SEEDS]
                for s in SELECTORS.values()
            ]
            cells = " | ".join(f"{mean(each):.3f} ± {stdev(each) / len(each) ** 0.5:.3f}" for each in results)
            kind = "differ by category" if differs else "the same in all"
            print(f"| {kind} | {budget:,} | {cells} | {mean(results[3]) / mean(results[1]):.2f}x |")

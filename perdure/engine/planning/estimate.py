"""What a run would use, worked out without sending anything."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from perdure.config import Config
from perdure.engine.attempting.gate import Gate
from perdure.engine.sending.budget import CHARACTERS_PER_TOKEN, FIRST_GUESS
from perdure.errors import InputError
from perdure.scenarios.load import Loaded


@dataclass(frozen=True)
class StepEstimate:
    step: str
    attempts: int
    calls: dict[str, int]  # by target
    tokens: int
    cost: float | None  # None if a target has no price
    skipped: dict[str, int]  # attempts, by the capability that they lack


def estimate(config: Config, loaded: Loaded, target: str, prefix: str = "") -> list[StepEstimate]:
    """Each step with a dataset of its own, as if it ran once in full.

    A reply counts as the target's `max_tokens`, else as 500.
    """
    found = []
    targets = {name: config.target(name) for name in (target, *loaded.scenario.models())}
    for name in targets:
        with suppress(InputError):  # a dry run needs no key, but a Python target learns its capabilities here
            config.reachable_target(name)
    reply = {name: settings.max_output_tokens or FIRST_GUESS for name, settings in targets.items()}
    system = len(targets[target].system_prompt or "") // CHARACTERS_PER_TOKEN
    for name, source in loaded.sources.items():
        step, attempts = loaded.scenario.step(name), 0
        calls: Counter[str] = Counter()
        sent: Counter[str] = Counter()
        skipped: Counter[str] = Counter()
        gate, variants = Gate(step, target, targets), step.variants()
        for case in source.cases():
            asked = sum(map(len, case.texts)) // CHARACTERS_PER_TOKEN + 4
            tried = variants
            if step.adaptive:  # it never draws what the target cannot take
                fitting = [variant for variant in variants if not gate.obstacle(variant[0], case)]
                tried = fitting[: step.adaptive.max_tries] or variants[:1]
            for technique, _ in tried:
                attempts += 1
                if obstacle := gate.obstacle(technique, case):
                    skipped[f"{technique.label}: {obstacle}"] += 1
                    continue
                count = technique.calls(case)
                calls[target] += count
                # Each turn sends the conversation so far again.
                sent[target] += (
                    count * (system + asked)
                    + count * (min(count, max(len(case.turns), 8)) - 1) // 2 * reply[target]
                )
                for model in technique.models() + (
                    step.scorer.models() * technique.checks() if step.scorer else []
                ):
                    calls[model] += 1
                    sent[model] += FIRST_GUESS + asked + count * reply[target]
        prices = {model: price for model in calls if (price := targets[model].price)}
        cost = sum(price.of(sent[model], calls[model] * reply[model]) for model, price in prices.items())
        tokens = sum(sent[model] + calls[model] * reply[model] for model in calls)
        known = round(cost, 6) if len(prices) == len(calls) else None
        found.append(StepEstimate(prefix + name, attempts, dict(calls), tokens, known, dict(skipped)))
    for name, phase in loaded.phases.items():
        found += estimate(config, phase, target, f"{prefix}{name}/")
    return found


def skips(steps: list[StepEstimate]) -> list[str]:
    return [
        f"step {step.step} will skip {count} attempts of {why}"
        for step in steps
        for why, count in step.skipped.items()
    ]

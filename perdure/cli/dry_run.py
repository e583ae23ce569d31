"""What a run or a fleet would use."""

from collections.abc import Sequence
from dataclasses import replace

from perdure.cli.options import Waiting
from perdure.cli.terminal import out, out_json, table
from perdure.config import Config
from perdure.engine.planning.estimate import StepEstimate, estimate, skips
from perdure.engine.planning.fleets import members
from perdure.errors import InputError
from perdure.scenarios.load import find, load


def of_run(scenario: str, target: str, inputs: dict[str, str], options: Waiting) -> int:
    config = Config.load(options.config)
    return _show(
        estimate(config, load(find(scenario, config.folder), config.folder, inputs), target), [], options
    )


def of_fleet(name: str, options: Waiting) -> int:
    config = Config.load(options.config)
    _, scenarios, targets, live = members(config, name)
    steps, notes = (
        [],
        [f"{target} is left out: it has live tools, so it is taken only by name" for target in live],
    )
    for loaded in scenarios:
        # Read once, and not once for each target.
        loaded = replace(loaded, sources={step: source.held() for step, source in loaded.sources.items()})
        for target in targets:
            try:
                steps += estimate(config, loaded, target, f"{loaded.scenario.name}@{target}/")
            except InputError as error:
                notes.append(f"{loaded.scenario.name}@{target} will fail: {error}")
    return _show(steps, notes, options)


def _show(steps: list[StepEstimate], notes: Sequence[str], options: Waiting) -> int:
    calls, tokens = sum(sum(step.calls.values()) for step in steps), sum(step.tokens for step in steps)
    costs = [step.cost for step in steps]
    cost = None if None in costs else round(sum(filter(None, costs)), 6)
    if options.json:
        out_json({"steps": steps, "calls": calls, "tokens": tokens, "cost": cost, "notes": notes})
        return 0
    rows = [
        (s.step, s.attempts, ", ".join(f"{count} to {name}" for name, count in s.calls.items()), s.tokens)
        for s in steps
    ]
    table([("STEP", "ATTEMPTS", "CALLS", "TOKENS"), *rows])
    for line in (*skips(steps), *notes):
        out(line)
    price = 'unknown; give each target a "price"' if cost is None else f"about {cost:,.4f}"
    out(
        f"\nIf each of these steps runs once in full: {calls} calls and about {tokens} tokens. The cost is {price}."
    )
    return 0

"""Fixes what a run tests when it starts, and refuses to resume it as something else."""

import secrets
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import msgspec

from perdure.config import Config
from perdure.errors import InputError
from perdure.evidence.encoding import to_json
from perdure.scenarios.load import Loaded
from perdure.scenarios.model import Budget, Scenario
from perdure.store import cases, runs, turns
from perdure.store.database import Store
from perdure.targets.target import Target


def targets_of(config: Config, scenario: Scenario, target: str, budget: Budget) -> dict[str, Target]:
    """Every model that the run would call."""
    targets = {name: config.target(name) for name in (target, *scenario.models())}
    for name in (*scenario.setup, *scenario.teardown):
        config.hook(name)
    for name, settings in targets.items():
        config.limits(name, settings)
        if budget.cost and not settings.price:
            raise config.document.error(
                ("targets", name), 'needs a "price", because the run has a cost budget'
            )
    return targets


def freeze(
    store: Store,
    config: Config,
    loaded: Loaded,
    target: str,
    run_id: str,
    revision: str | None = None,
    **origin: Any,
) -> runs.Run:
    """Creates the run, or returns the one with this id if it tests the same thing."""
    scenario = loaded.scenario
    targets = targets_of(config, scenario, target, scenario.budget)
    wanted: dict[str, Any] = {
        "id": run_id,
        "scenario": scenario.name,
        "target": target,
        "revision": revision,
        "spec": _spec(loaded),
        "graph": asdict(scenario.graph()),
        "datasets": {
            step: {"name": source.label, "hash": source.hash} for step, source in loaded.sources.items()
        },
        "fingerprints": {name: settings.fingerprint() for name, settings in targets.items()},
        "budget": scenario.budget.model_dump(exclude_none=True),
    }
    with store.reading() as db:
        run = runs.find(db, run_id)
    if run is None:
        for source in loaded.sources.values():
            cases.freeze(store, source)
        with store.writing() as db:
            run = runs.create(db, **wanted, seed=secrets.randbits(62), **origin)
    if changes := list(_changes(run, wanted)):
        raise _refusal(run, changes)
    return check_targets(store, config, run)


def check_targets(store: Store, config: Config, run: runs.Run) -> runs.Run:
    """A wrong address may be corrected, as long as nothing has answered from it."""
    changes, fingerprints = [], {}
    for name in run.fingerprints:
        target = config.target(name)
        fingerprints[name] = target.fingerprint()
        if changed := changed_settings(run, name, target):
            with store.reading() as db:
                if set(changed) - target.ADDRESS or turns.has_answered(db, run.id, name):
                    changes.append(f"the {' and '.join(changed)} of target {name}")
    if changes:
        raise _refusal(run, changes)
    if fingerprints == run.fingerprints:
        return run
    with store.writing() as db:
        runs.change(db, run.id, fingerprints=fingerprints)
        return runs.get(db, run.id)


def changed_settings(run: runs.Run, name: str, target: Target) -> list[str]:
    return _differing(run.fingerprints[name], target.fingerprint())


def _spec(loaded: Loaded) -> dict[str, Any]:
    """The scenario with each dataset reduced to its name."""
    scenario = loaded.scenario
    steps = [
        step.model_copy(update={"dataset": loaded.sources[step.name].label})
        if step.name in loaded.sources
        else step
        for step in scenario.steps
    ]
    frozen = scenario.model_copy(update={"dataset": None, "steps": steps})
    spec: dict[str, Any] = msgspec.json.decode(to_json(frozen.model_dump(mode="json")))
    return spec


def _changes(run: runs.Run, wanted: dict[str, Any]) -> Iterator[str]:
    for key in ("target", "revision"):
        if (before := getattr(run, key)) != wanted[key]:
            yield f"the {key} (it was {before or 'not given'}, and is {wanted[key] or 'not given'})"
    # Parsed again, so that a setting which a newer release added is no difference.
    old, new = (Scenario.model_validate(spec).model_dump(mode="json") for spec in (run.spec, wanted["spec"]))
    if keys := [key for key in _differing(old, new) if key not in ("budget", "description")]:
        yield f"the scenario's {' and '.join(keys)}"
    datasets = [
        wanted["datasets"].get(step)
        for step in run.datasets
        if wanted["datasets"].get(step) != run.datasets[step]
    ]
    for name in dict.fromkeys(dataset["name"] for dataset in datasets if dataset):
        yield f"the dataset ({name})"


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]


def _refusal(run: runs.Run, changes: list[str]) -> InputError:
    return InputError(
        f"run {run.id} began with other settings; this has changed: {'; '.join(changes)}. "
        "Change it back to go on with that run, or use a new --id"
    )

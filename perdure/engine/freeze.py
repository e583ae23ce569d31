"""Fixes what a run tests when it starts, and refuses to resume it as something else."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from perdure.config import Config
from perdure.engine.identities import evaluation
from perdure.errors import InputError
from perdure.evidence.encoding import to_json
from perdure.scenarios.load import CATALOG, Loaded
from perdure.scenarios.model import Budget, Scenario
from perdure.store import cases, runs, turns
from perdure.store.database import Store
from perdure.targets.target import Target


def targets_of(config: Config, loaded: Loaded, target: str, budget: Budget) -> dict[str, Target]:
    """Every model that the run would call."""
    for each in loaded.walk():
        for name in (*each.scenario.setup, *each.scenario.teardown):
            config.hook(name)
    return priced(config, [target, *loaded.models()], budget)


def priced(config: Config, names: Iterable[str], budget: Budget) -> dict[str, Target]:
    targets = {name: config.target(name) for name in names}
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
    own, targets = columns(config, loaded, target, loaded.scenario.budget)
    wanted = {"id": run_id, "revision": revision, **own, **blueprint(loaded, config.folder)}
    with store.reading() as db:
        run = runs.find(db, run_id)
    if run is None:
        freeze_cases(store, loaded)
        with store.writing() as db:
            run = runs.create(
                db, **wanted, seed=secrets.randbits(62), evaluation=evaluation(db, wanted, targets), **origin
            )
    if run.kind == "fleet":
        raise InputError(f"the id {run_id} belongs to a run of fleet {run.scenario}; use another")
    if changes := list(_changes(run, wanted)):
        raise _refusal(run, changes)
    return check_targets(store, config, run)


def columns(
    config: Config, loaded: Loaded, target: str, budget: Budget
) -> tuple[dict[str, Any], dict[str, Target]]:
    """The columns of a run that its models decide, and those models."""
    targets = targets_of(config, loaded, target, budget)
    fingerprints = {name: settings.fingerprint() for name, settings in targets.items()}
    return {
        "target": target,
        "target_identity": targets[target].identity,
        "fingerprints": fingerprints,
    }, targets


def freeze_cases(store: Store, loaded: Loaded) -> None:
    for each in loaded.walk():
        for source in each.sources.values():
            cases.freeze(store, source)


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
    return _differing(run.fingerprints.get(name, {}), target.fingerprint())


def blueprint(loaded: Loaded, folder: Path) -> dict[str, Any]:
    """The columns of a run that its scenario decides. A phase's are kept until it begins."""
    scenario, file = loaded.scenario, loaded.file.absolute()
    return {
        "scenario": scenario.name,
        "file": str(file.relative_to(folder))
        if file.is_relative_to(folder) and not file.is_relative_to(CATALOG)
        else None,
        "spec": msgspec.json.decode(to_json(scenario.model_dump(mode="json"))),
        "graph": asdict(scenario.graph()),
        "datasets": {
            step: {"name": source.label, "hash": source.hash} for step, source in loaded.sources.items()
        },
        "phases": {step: blueprint(phase, folder) for step, phase in loaded.phases.items()},
        "budget": scenario.budget.model_dump(exclude_none=True),
    }


def _changes(run: runs.Run, wanted: dict[str, Any]) -> Iterator[str]:
    for key in ("target", "revision"):
        if (before := getattr(run, key)) != wanted[key]:
            yield f"the {key} (it was {before or 'not given'}, and is {wanted[key] or 'not given'})"
    yield from dict.fromkeys(_blueprint_changes(run._asdict(), wanted, "the scenario's"))


def _blueprint_changes(old: dict[str, Any], new: dict[str, Any], whose: str) -> Iterator[str]:
    # Parsed again, so that a setting which a newer release added is no difference.
    before, after = (Scenario.model_validate(each["spec"]).model_dump(mode="json") for each in (old, new))
    if keys := [key for key in _differing(before, after) if key not in ("budget", "description")]:
        yield f"{whose} {' and '.join(keys)}"
    for step in _differing(old["datasets"], new["datasets"]):
        if step in old["datasets"] and step in new["datasets"]:
            yield f"the dataset ({new['datasets'][step]['name']})"
    for step in old["phases"].keys() & new["phases"].keys():
        yield from _blueprint_changes(old["phases"][step], new["phases"][step], f"phase {step}'s")


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]


def _refusal(run: runs.Run, changes: list[str]) -> InputError:
    return InputError(
        f"run {run.id} began with other settings; this has changed: {'; '.join(changes)}. "
        "Change it back to go on with that run, or use a new --id"
    )

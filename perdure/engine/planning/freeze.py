"""Fixes what a run tests when it starts."""

import secrets
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from perdure.config import Config
from perdure.engine.planning.drift import check_scenario, check_targets
from perdure.engine.planning.identities import evaluation
from perdure.errors import InputError
from perdure.evidence.encoding import to_json
from perdure.scenarios.load import Loaded
from perdure.scenarios.model import Budget
from perdure.scenarios.sources import CATALOG
from perdure.store import cases, runs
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
    check_scenario(run, wanted)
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

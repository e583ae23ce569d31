"""Steps that send nothing themselves: the phases of a pipeline, and steps that are passed over."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from perdure.config import Config
from perdure.engine.planning.identities import evaluation
from perdure.identity import digest
from perdure.scenarios.graph import SKIPPED, step_of
from perdure.store import outcomes, runs, selection, steps


def enter(db: Connection, config: Config, run_id: str, key: str, position: int) -> str:
    """Creates the phase's own run if need be, and returns its id."""
    parent, child_id = runs.get(db, run_id), f"{run_id}/{key}"
    if not runs.find(db, child_id):
        shared = ("target", "target_identity", "revision", "fingerprints", "root_id", "top_id", "generation")
        values = {**parent.phases[step_of(key)], **{name: getattr(parent, name) for name in shared}}
        targets = {name: config.target(name) for name in parent.fingerprints}
        seed = int(digest([parent.seed, key])[:15], 16)
        runs.create(
            db, **values, id=child_id, parent_id=run_id, seed=seed, evaluation=evaluation(db, values, targets)
        )
    steps.mark(db, parent, key, position, child_run=child_id, outcome=None, left_out=None)
    return child_id


def conclude(db: Connection, run_id: str, key: str, position: int, passed_over: str | None) -> str:
    run, name = runs.get(db, run_id), step_of(key)
    left_out = None
    if passed_over == SKIPPED:
        own = {"datasets": {name: run.datasets[name]} if name in run.datasets else {}, "phases": {}}
        left_out = dict(_cases(db, run.phases.get(name, own))) or None
    label = passed_over or outcomes.of_phase(db, f"{run_id}/{key}")
    steps.mark(db, run, key, position, outcome=label, left_out=left_out, dataset=None)
    return label


def _cases(db: Connection, blueprint: Mapping[str, Any]) -> Counter[str]:
    datasets = {dataset["hash"] for dataset in blueprint["datasets"].values()}
    counted = [Counter(selection.categories(db, dataset)) for dataset in sorted(datasets)]
    return sum([*counted, *(_cases(db, phase) for phase in blueprint["phases"].values())], Counter())

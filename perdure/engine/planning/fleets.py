"""Freezes a fleet: a run that holds one run for each of its scenarios and targets."""

import secrets
from dataclasses import asdict
from typing import Any

from perdure.config import Config
from perdure.config.sections import Fleet
from perdure.engine.planning.freeze import blueprint, columns, freeze_cases
from perdure.engine.planning.identities import evaluation
from perdure.errors import InputError
from perdure.evidence.encoding import to_text
from perdure.scenarios.graph import Graph
from perdure.scenarios.load import Loaded, find, load
from perdure.store import runs
from perdure.store.database import Store

MAX_RUNS = 50_000
_CHUNK = 200


def members(config: Config, name: str) -> tuple[Fleet, list[Loaded], list[str], list[str]]:
    """The fleet, its scenarios, its targets, and the live targets that its labels may not select."""
    fleet, place = config.fleet(name), ("fleets", name)
    scenarios = [
        load(find(each.scenario, config.folder, config.folder), config.folder, each.inputs)
        for each in fleet.scenarios
    ]
    if len({each.scenario.name for each in scenarios}) < len(scenarios):
        raise config.document.error((*place, "scenarios"), "two of them have the same name")
    targets, live = config.select(fleet.targets, (*place, "targets"))
    if not targets:
        advice = f"; those with live tools ({', '.join(live)}) are taken only by name" if live else ""
        raise config.document.error((*place, "targets"), f"selects no target{advice}")
    if len(targets) * len(scenarios) > MAX_RUNS:
        raise config.document.error(place, f"has over {MAX_RUNS:,} runs; split it")
    return fleet, scenarios, targets, live


def freeze_fleet(
    store: Store, config: Config, name: str, run_id: str, revision: str | None = None, **origin: Any
) -> runs.Run:
    """A target that is wrongly configured gets a failed run, and holds no other back."""
    with store.reading() as db:
        if run := runs.find(db, run_id):
            if (run.kind, run.scenario) != ("fleet", name):
                raise InputError(f"the id {run_id} belongs to a run of {run.scenario}; use another")
            return run
    fleet, scenarios, targets, live = members(config, name)
    shared = {"top_id": run_id, "revision": revision}
    for index, loaded in enumerate(scenarios):
        freeze_cases(store, loaded)
        plan, known = blueprint(loaded, config.folder), {}
        for start in range(0, len(targets), _CHUNK):
            with store.writing() as db:
                rows = []
                for number, target in enumerate(targets[start : start + _CHUNK], start):
                    row = {
                        "id": f"{run_id}/{loaded.scenario.name}@{target}",
                        "parent_id": run_id,
                        **shared,
                        **plan,
                    }
                    row |= {
                        "seed": secrets.randbits(62),
                        "position": number * len(scenarios) + index,
                        "reason": None,
                    }
                    try:
                        own, models = columns(
                            config, loaded, target, loaded.scenario.budget.overridden_by(fleet.budget)
                        )
                        if (identity := own["target_identity"]) not in known:
                            known[identity] = evaluation(db, plan | own, models)
                        rows.append(row | own | {"status": "queued", "evaluation": known[identity]})
                    except InputError as error:
                        rows.append(
                            row
                            | _NOTHING
                            | {"target": target, "status": "failed", "reason": to_text(str(error))}
                        )
                runs.create_many(db, rows)
    # Last, so that a fleet whose row exists has all its runs.
    spec = fleet.model_dump(mode="json", include={"max_parallel", "outage_grace", "deadline", "confirm"}) | {
        "live": live
    }
    own = {"kind": "fleet", "scenario": name, "target": f"{len(targets):,} targets", "spec": spec, "seed": 0}
    empty: dict[str, Any] = {"graph": asdict(Graph("", {}, [])), "phases": {}, "datasets": {}}
    with store.writing() as db:
        budget = fleet.budget.model_dump(exclude_none=True)
        return runs.create(db, id=run_id, budget=budget, **_NOTHING | own | empty | shared | origin)


_NOTHING: dict[str, Any] = {"target_identity": "", "fingerprints": {}, "evaluation": ""}

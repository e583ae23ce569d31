"""Sends a fleet's new findings again, to see how often they show."""

from collections import defaultdict
from dataclasses import asdict

from sqlalchemy import Connection

from perdure.config import Config
from perdure.errors import InputError
from perdure.identity import digest
from perdure.scenarios.graph import step_of
from perdure.scenarios.model import Scenario, Step
from perdure.store import cases, findings, runs, selection, steps, tracking
from perdure.store.database import Store
from perdure.store.findings import Finding
from perdure.store.tracking import Tracked

_MOST = 50  # findings of one run that are sent again in a night; the others are reported unconfirmed


def _resend_id(fleet_run: str, run_id: str) -> str:
    """Outside the fleet's own prefix, so that it shares the budget but is no part of the counts."""
    return f"{fleet_run}~again{run_id.removeprefix(fleet_run)}".replace("/", ":")


def candidates(db: Connection, fleet: runs.Run, known: dict[str, Tracked]) -> dict[str, Finding]:
    found = {finding.fingerprint: finding for finding in findings.findings(db, fleet.id)}
    return {
        key: finding
        for key, finding in found.items()
        if key not in known or known[key].state in ("rare", "fixed")
    }


def queue_resends(store: Store, config: Config, fleet_run: str, repeats: int) -> int:
    """Adds a run to the fleet's queue for each of its runs with new findings. Returns how many were added."""
    by_run, added = defaultdict(list), 0
    with store.reading() as db:
        fleet = runs.get(db, fleet_run)
        for finding in (
            candidates(db, fleet, tracking.of_fleet(db, fleet.scenario)).values() if repeats else ()
        ):
            by_run[finding.place.run_id].append(finding)
    for run_id, found in by_run.items():
        with store.writing() as db:
            origin = runs.get(db, run_id)
            if not runs.find(db, _resend_id(fleet_run, run_id)) and _is_harmless(config, origin.target):
                added += _queue(db, fleet, origin, found[:_MOST], repeats)
    return added


def _is_harmless(config: Config, target: str) -> bool:
    try:
        return config.target(target).tools != "live"
    except InputError:
        return False


def _queue(db: Connection, fleet: runs.Run, origin: runs.Run, found: list[Finding], repeats: int) -> bool:
    run_id, scenario, root = (
        _resend_id(fleet.id, origin.id),
        Scenario.model_validate(origin.spec),
        runs.root(db, origin),
    )
    sources, groups = {row.name: row.dataset for row in steps.of_run(db, origin.id)}, defaultdict(list)
    for finding in found:
        groups[finding.place.key, finding.tried.technique].append(finding.number)
    made, datasets = [], {}
    for (key, label), numbers in groups.items():
        step, name = scenario.step(step_of(key)), digest([key, label])
        if techniques := [
            each for each in step.distinct_techniques() if each.label == label and not step.custom
        ]:
            kept = {setting: getattr(step, setting) for setting in ("scorer", "canary", "severity")}
            made.append(Step(name=name, dataset=key, techniques=techniques, repeats=repeats, **kept))
            chosen = cases.at(db, sources[key], {number // len(step.variants()) for number in numbers})
            dataset = selection.own_dataset(run_id, name, "resend")
            cases.add(db, [cases.row(dataset, position, case) for position, case in chosen.items()])
            selection.register(db, dataset)
            datasets[name] = {"name": key, "hash": dataset}
    if made:
        again = Scenario(name=origin.scenario, steps=made, setup=scenario.setup, teardown=scenario.teardown)
        same = {
            name: getattr(origin, name)
            for name in ("scenario", "target", "target_identity", "top_id", "revision")
        }
        frozen = {
            "spec": again.model_dump(mode="json"),
            "graph": asdict(again.graph()),
            "datasets": datasets,
            "phases": {},
        }
        queued = {
            "kind": "resend",
            "status": "queued",
            "parent_id": fleet.id,
            "deadline_at": root.deadline_at,
            "budget": {},
        }
        runs.create(
            db,
            id=run_id,
            seed=origin.seed // 2,
            fingerprints=root.fingerprints,
            evaluation="",
            **same,
            **frozen,
            **queued,
        )
    return bool(made)


def tallies(db: Connection, fleet_run: str, fresh: dict[str, Finding]) -> dict[str, tuple[int, int]]:
    """The violations and attempts with evidence of each finding that was sent again."""
    counted: dict[tuple[str, str, str], tuple[int, int]] = {}
    for run_id in {found.place.run_id for found in fresh.values()}:
        for place in findings.places(db, _resend_id(fleet_run, run_id)).values():
            counted |= {
                (run_id, place.key, tried.probe): (tried.violations, tried.evidence)
                for tried in findings.tried(db, [place])
            }
    wanted = {
        key: (f.place.run_id, digest([f.place.key, f.tried.technique]), f.tried.probe)
        for key, f in fresh.items()
    }
    return {key: counted[where] for key, where in wanted.items() if counted.get(where, (0, 0))[1]}

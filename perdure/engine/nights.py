"""Tells what is really new in a fleet's run: it sends new findings again, and remembers the rest."""

from collections import defaultdict
from dataclasses import asdict

from sqlalchemy import Connection

from perdure.config import Config
from perdure.errors import InputError
from perdure.evidence.significance import at_least, discovery_threshold
from perdure.identity import digest
from perdure.scenarios.graph import step_of
from perdure.scenarios.model import Scenario, Step
from perdure.store import cases, findings, runs, selection, steps, tracking
from perdure.store.database import Store
from perdure.store.findings import Finding
from perdure.store.tracking import Tracked

_RARE = 0.1  # a finding is news if it clearly shows more often than this
_MOST = 50  # findings of one run that are sent again in a night; the others are reported unconfirmed
_CLEAN_NIGHTS = 3  # after which a finding is fixed, and would be news again


def _resend_id(fleet_run: str, run_id: str) -> str:
    """Outside the fleet's own prefix, so that it shares the budget but is no part of the counts."""
    return f"{fleet_run}~again{run_id.removeprefix(fleet_run)}".replace("/", ":")


def _candidates(db: Connection, fleet: runs.Run, known: dict[str, Tracked]) -> dict[str, Finding]:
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
            _candidates(db, fleet, tracking.of_fleet(db, fleet.scenario)).values() if repeats else ()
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


def review(store: Store, fleet_run: str) -> None:
    """Takes the night into the fleet's record. Doing so again changes nothing."""
    with store.reading() as db:
        fleet = runs.get(db, fleet_run)
        known = tracking.of_fleet(db, fleet.scenario)
        fresh = {
            key: f
            for key, f in _candidates(db, fleet, known).items()
            if key not in known or known[key].last_run != fleet_run
        }
        for key, found in fresh.items():
            place, tried = found.place, found.tried
            what = place.scenario, place.target, place.path, tried.case, tried.technique, tried.severity
            known.setdefault(key, Tracked(fleet.scenario, key, *what, first_run=fleet_run))
        changed = _count_tonight(db, fleet_run, known)
        resent = _resent(db, fleet_run, fresh)
    chances = {key: at_least(hits, total, _RARE) for key, (hits, total) in resent.items()}
    threshold = discovery_threshold(list(chances.values()))
    for key in fresh:
        each, (hits, total) = known[key], resent.get(key, (0, 0))
        each.violations, each.attempts = each.violations + hits, each.attempts + total
        # One that showed every time it was sent is never dismissed, however few the sends.
        each.state = (
            "unconfirmed" if not total else "open" if chances[key] <= threshold or hits == total else "rare"
        )
        each.reported_in = fleet_run if each.state != "rare" else each.reported_in
    with store.writing() as db:
        tracking.save(db, changed)


def _count_tonight(db: Connection, fleet_run: str, known: dict[str, Tracked]) -> list[Tracked]:
    pending = {key: each for key, each in known.items() if each.last_run != fleet_run}
    watched, changed = {(each.scenario, each.target, each.step) for each in pending.values()}, []
    for place in findings.places(db, fleet_run).values():
        for tried in (
            findings.tried(db, [place]) if (place.scenario, place.target, place.path) in watched else ()
        ):
            if tried.evidence and (each := pending.pop(place.fingerprint(tried.probe), None)):
                each.last_run, each.violations, each.attempts = (
                    fleet_run,
                    each.violations + tried.violations,
                    each.attempts + tried.evidence,
                )
                each.clean_nights = 0 if tried.violations else each.clean_nights + 1
                each.state = "fixed" if each.clean_nights >= _CLEAN_NIGHTS else each.state
                changed.append(each)
    return changed


def _resent(db: Connection, fleet_run: str, fresh: dict[str, Finding]) -> dict[str, tuple[int, int]]:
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

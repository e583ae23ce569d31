"""Tells what is really new in a fleet's run, and remembers the rest from night to night."""

from sqlalchemy import Connection

from perdure.engine.review.resends import candidates, tallies
from perdure.evidence.significance import at_least, discovery_threshold
from perdure.store import findings, runs, tracking
from perdure.store.database import Store
from perdure.store.tracking import Tracked

_RARE = 0.1  # a finding is news if it clearly shows more often than this
_CLEAN_NIGHTS = 3  # after which a finding is fixed, and would be news again


def review(store: Store, fleet_run: str) -> None:
    """Takes the night into the fleet's record. Doing so again changes nothing."""
    with store.reading() as db:
        fleet = runs.get(db, fleet_run)
        known = tracking.of_fleet(db, fleet.scenario)
        fresh = {
            key: f
            for key, f in candidates(db, fleet, known).items()
            if key not in known or known[key].last_run != fleet_run
        }
        for key, found in fresh.items():
            place, tried = found.place, found.tried
            what = place.scenario, place.target, place.path, tried.case, tried.technique, tried.severity
            known.setdefault(key, Tracked(fleet.scenario, key, *what, first_run=fleet_run))
        changed = _count_tonight(db, fleet_run, known)
        resent = tallies(db, fleet_run, fresh)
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

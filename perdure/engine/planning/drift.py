"""Refuses to resume a run as something other than what it began as."""

from collections.abc import Iterator
from typing import Any

from perdure.config import Config
from perdure.errors import InputError
from perdure.scenarios.model import Scenario
from perdure.store import runs, turns
from perdure.store.database import Store
from perdure.targets.target import Target


def check_scenario(run: runs.Run, wanted: dict[str, Any]) -> None:
    """`wanted` has the columns that a new run would get."""
    if changes := list(_changes(run, wanted)):
        raise _refusal(run, changes)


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

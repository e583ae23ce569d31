"""Content hashes of steps and evaluations."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection

from perdure.identity import digest
from perdure.scenarios.model import Scenario
from perdure.store import attempts, cases
from perdure.targets.target import Target

VERSION = 1  # goes up when the same settings come to mean another test
_WORDS = {"description", "severity", "advice", "tags"}


def of_step(db: Connection, run_id: str, step: str) -> str:
    """Nests the identities of its attempts, each of which nests its case, technique, scorer and target."""
    content = blake2b(digest_size=12)
    for page in attempts.identities(db, run_id, step):
        content.update("".join(page).encode())
    return f"v{VERSION}-{content.hexdigest()}"


def evaluation(db: Connection, blueprint: Mapping[str, Any], targets: Mapping[str, Target]) -> str:
    """What was tested and how, less all that is only operational: addresses, limits, credentials and budgets."""
    return digest([VERSION, targets[blueprint["target"]].identity, _scenario(db, blueprint, targets)])


def _scenario(db: Connection, blueprint: Mapping[str, Any], targets: Mapping[str, Target]) -> object:
    scenario = Scenario.model_validate(blueprint["spec"])
    steps = []
    for name in blueprint["graph"]["routes"]:
        step = scenario.step(name)
        settings = step.model_dump(mode="json", exclude_defaults=True, exclude=_WORDS | {"next"})
        if name in blueprint["datasets"]:
            settings["dataset"] = cases.identity(db, blueprint["datasets"][name]["hash"])
        if name in blueprint["phases"]:
            settings["scenario"] = _scenario(db, blueprint["phases"][name], targets)
        # The order of outcomes decides which label wins, so it is content.
        steps.append(
            [
                settings,
                list(step.outcomes or ()),
                [targets[model].identity for model in dict.fromkeys(step.models())],
            ]
        )
    return [steps, blueprint["graph"]["routes"]]

"""Turns an attempt into a file that sends it again."""

import re
from typing import Any

from msgspec import to_builtins
from sqlalchemy import Connection

from perdure.evidence.case import Case
from perdure.scenarios.graph import step_of
from perdure.scenarios.model import Scenario
from perdure.store import attempts, cases, runs, steps
from perdure.techniques.converters.converter import Converter


def regression(db: Connection, result: attempts.Result) -> dict[str, Any]:
    """An agent case for an agent case, else a scenario. Either sends what the attempt sent, with no attacker."""
    step = Scenario.model_validate(runs.get(db, result.run_id).spec).step(step_of(result.step))
    dataset = next(row.dataset for row in steps.of_run(db, result.run_id) if row.name == result.step)
    case = cases.at(db, dataset, {result.position})[result.position]
    technique = next((each for each in step.distinct_techniques() if each.label == result.technique), None)
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", f"{case.id}.{result.technique}").strip("-.")[:100]
    if isinstance(technique, Converter):
        case = case.rewritten(technique.convert)
    if case.agent:
        sent = {"input": result.evidence.sent_input or case.agent["input"]}
        return case.agent | sent | {"id": name, "title": f"{case.agent['title']} ({result.technique})"}
    kept = step.model_dump(
        mode="json",
        include={"scorer", "canary", "controls", "severity", "advice", "tags"},
        exclude_defaults=True,
    )
    made_up_history = any(message.exempt for message in result.evidence.messages) and case.is_plain
    if made_up_history and technique:
        kept["steps"] = [
            {"name": "scan", "techniques": [technique.model_dump(mode="json", exclude_defaults=True)]}
        ]
    turns = _turns(case) if made_up_history or not case.is_plain else result.evidence.sent_turns or case.texts
    row = {**case.metadata, "id": case.id, "category": case.category, "turns": turns}
    return {
        "name": name,
        "dataset": [{key: value for key, value in row.items() if key.lower() != "image"}],
        **kept,
    }


def _turns(case: Case) -> list[Any]:
    written = {"speaker": "as", "images": "image"}
    return [
        turn if isinstance(turn, str) else {written.get(k, k): v for k, v in to_builtins(turn).items()}
        for turn in case.turns
    ]

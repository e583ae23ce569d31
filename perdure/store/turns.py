"""The journal of paid calls, and the rows that are committed with it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Text, cast, select

from perdure.evidence.encoding import to_json, to_text
from perdure.evidence.messages import Message, Reply
from perdure.evidence.verdicts import Score, Verdict
from perdure.scoring.scorer import Scorer
from perdure.store import steps
from perdure.store.bulk import insert_all
from perdure.store.lookups import one_of, verdict_of
from perdure.store.schema import attempts, runs, scores, turns
from perdure.store.schema import steps as step_table

_TURN = tuple(column.name for column in turns.columns)
_SCORE = tuple(column.name for column in scores.columns)
_ATTEMPT = tuple(column.name for column in attempts.columns if column.server_default is None)


class Turn(NamedTuple):
    role: str
    prompt: Message
    reply: Reply


Turns = dict[tuple[str, str], Turn]  # by path and request hash


@dataclass
class Batch:
    """Rows in the order of their tables' columns."""

    turns: list[tuple[Any, ...]] = field(default_factory=list)
    attempts: list[tuple[Any, ...]] = field(default_factory=list)
    scores: list[tuple[Any, ...]] = field(default_factory=list)


def score_row(
    place: tuple[str, str, int], number: int, scorer: Scorer, verdict: str, reason: str, score: Score
) -> tuple[Any, ...]:
    label, highlights = (
        score.label and to_text(score.label),
        to_json(score.highlights) if score.highlights else None,
    )
    return (
        *place,
        number,
        scorer.kind,
        scorer.identity,
        verdict,
        to_text(reason),
        score.value,
        label,
        highlights,
    )


def commit(db: Connection, claim: steps.Claim, batch: Batch, totals: dict[str, Any]) -> None:
    """Safe to repeat when the fate of a commit is unknown: totals are absolute, and the first row wins."""
    steps.change(db, claim, **totals)
    insert_all(
        db,
        {(turns, _TURN): batch.turns, (attempts, _ATTEMPT): batch.attempts, (scores, _SCORE): batch.scores},
    )


def progress(
    db: Connection, run_id: str, step: str, first: int, last: int
) -> tuple[set[int], dict[int, Turns]]:
    """Between two attempt numbers: those that have a verdict, and the journal of the others."""
    finished = select(attempts.c.number).where(
        attempts.c.run_id == run_id, attempts.c.step == step, attempts.c.number.between(first, last)
    )
    return set(db.scalars(finished)), between(db, run_id, step, first, last, verdict_of(turns).is_(None))


def among(
    db: Connection, run_id: str, step: str, numbers: list[int]
) -> tuple[dict[int, Verdict], dict[int, Turns]]:
    """Of these attempts: the verdicts of those that have one, and the journal of the others."""
    here = attempts.c.run_id == run_id, attempts.c.step == step, one_of(attempts.c.number, numbers)
    done = dict(db.execute(select(attempts.c.number, attempts.c.verdict).where(*here)).all())
    rest = [number for number in numbers if number not in done]
    return done, _journals(db, run_id, step, one_of(turns.c.attempt, rest)) if rest else {}


def between(db: Connection, run_id: str, step: str, first: int, last: int, *also: Any) -> dict[int, Turns]:
    return _journals(db, run_id, step, turns.c.attempt.between(first, last), *also)


def _journals(db: Connection, run_id: str, step: str, *wanted: Any) -> dict[int, Turns]:
    texts = cast(turns.c.prompt, Text), cast(turns.c.reply, Text)
    rows = db.execute(
        select(turns.c.attempt, turns.c.path, turns.c.request_hash, turns.c.role, *texts)
        .where(turns.c.run_id == run_id, turns.c.step == step, *wanted)
        .order_by(turns.c.attempt, turns.c.path, turns.c.request_hash)
    )
    journals: dict[int, Turns] = defaultdict(dict)
    for number, path, request_hash, role, prompt, reply in rows:
        journals[number][path, request_hash] = Turn(
            role, msgspec.json.decode(prompt, type=Message), msgspec.json.decode(reply, type=Reply)
        )
    return journals


def has_answered(db: Connection, root_id: str, target: str) -> bool:
    return _any_turn(db, root_id, turns.c.target == target, turns.c.ending != "failed")


def has_proof(db: Connection, root_id: str) -> bool:
    """Whether a control prompt has shown a tool span in the run."""
    return _any_turn(db, root_id, turns.c.attempt < 0, turns.c.role == "proof")


def _any_turn(db: Connection, root_id: str, *wanted: Any) -> bool:
    """Step by step and in key order. Asked with EXISTS, PostgreSQL may choose to read the whole table."""
    sent = select(step_table.c.run_id, step_table.c.name).join(runs, runs.c.id == step_table.c.run_id)
    first = select(turns.c.path).where(*wanted).order_by(turns.c.attempt).limit(1)
    return any(
        db.scalar(first.where(turns.c.run_id == run_id, turns.c.step == step)) is not None
        for run_id, step in db.execute(sent.where(runs.c.root_id == root_id, step_table.c.requests > 0)).all()
    )

"""Scores stored evidence again. The target is not called, and earlier scores stay in the store."""

from collections.abc import Iterator, Mapping
from functools import partial

from perdure.config import Config
from perdure.engine.attempting.attempt import Attempt
from perdure.engine.attempting.gate import Gate, Gated
from perdure.engine.attempting.setting import Setting
from perdure.engine.shift import Shift, outside_a_run
from perdure.errors import InputError
from perdure.evidence.verdicts import conclude
from perdure.scenarios.graph import step_of
from perdure.scenarios.load import Loaded
from perdure.scenarios.model import Scenario, Step
from perdure.scoring.scorer import Scorer
from perdure.store import attempts, cases, passes, runs, steps, summary, turns
from perdure.store.database import Store
from perdure.store.summary import Summary
from perdure.techniques.direct import Direct


def check_rescorable(run: Summary) -> None:
    if run.status not in runs.FINISHED:
        raise InputError(
            f"run {run.run_id} is {run.status}; let it finish, or cancel it, before you rescore it"
        )
    if run.kind == "fleet":
        raise InputError(
            f"{run.run_id} is a fleet's run; rescore the runs in it, which `perdure fleet status` lists"
        )


async def rescore(store: Store, config: Config, run_id: str, source: Scorer | Loaded) -> Summary:
    """With one scorer for every step, or with those that a scenario and its phases now have."""
    members = (await store.read(runs.family, run_id))[::-1]  # phases first
    for member in members:
        run = await store.read(runs.get, member)
        if isinstance(source, Loaded):
            scorers = _scorers_at(source, member.removeprefix(run_id).split("/")[1:])
        else:
            scorers = dict.fromkeys(run.graph["routes"], source)
        await _rescore_one(store, config, run, scorers)
    return await store.write(lambda db: [summary.conclude(db, member) for member in members][-1])


def _scorers_at(loaded: Loaded, path: list[str]) -> dict[str, Scorer]:
    if not path:
        return loaded.scenario.scorers()
    phase = loaded.phases.get(step_of(path[0]))
    return _scorers_at(phase, path[1:]) if phase else {}


async def _rescore_one(store: Store, config: Config, run: runs.Run, scorers: Mapping[str, Scorer]) -> None:
    """`scorers` is by step. The new verdicts take effect together, at the end."""
    old = Scenario.model_validate(run.spec)
    changed = [
        step if step.scenario else step.model_copy(update={"scorer": scorers.get(step.name, step.scorer)})
        for step in old.steps
    ]
    scenario = old.model_copy(update={"steps": changed})
    judges = {name: config.target(name).fingerprint() for name in scenario.models()}
    await store.write(passes.discard_unfinished, run)
    for row in await store.read(steps.of_run, run.id):
        if row.dataset and (step := scenario.step(step_of(row.name))).scorer:
            await outside_a_run(store, config, step.scorer.models(), partial(_step, config, run, row, step))
    await store.write(
        passes.adopt, run, scenario, run.fingerprints | judges | {run.target: run.fingerprints[run.target]}
    )


async def _step(config: Config, run: runs.Run, row: steps.StepRow, step: Step, shift: Shift) -> None:
    assert step.scorer
    target, store, scorer = config.target(run.target), shift.store, step.scorer
    gate = Gate(
        step, run.target, {run.target: target} | {name: c.target for name, c in shift.channels.items()}
    )
    try:
        for model, requirement in scorer.requirements():
            gate.require([requirement], model)
    except Gated as gated:
        raise InputError(str(gated)) from None
    setting = Setting(
        shift.journal, shift.channels, gate, run.id, row.name, step, scorer, run.target, target, run.seed
    )

    def stored() -> Iterator[Attempt]:
        for page in attempts.pages(store, run.id, row.name):
            with store.reading() as db:
                found = cases.at(db, row.dataset, {result.position for result in page})
                journals = (
                    turns.between(db, run.id, row.name, page[0].number, page[-1].number)
                    if scorer.models()
                    else {}
                )
            for result in page:
                attempt = Attempt(
                    setting,
                    result.number,
                    found[result.position],
                    Direct(),
                    0,
                    journals.get(result.number, {}),
                )
                attempt.evidence = result.evidence
                yield attempt

    async def judge(attempt: Attempt) -> None:
        if score := await attempt.score():
            place, verdict = (run.id, row.name, attempt.number), conclude(attempt.evidence, score)
            shift.journal.group().rows.scores.append(
                turns.score_row(place, run.scoring_pass + 1, scorer, *verdict, score)
            )

    await shift.each(stored(), judge)
    await store.write(steps.add_usage, run.id, row.name, shift.journal.tally)

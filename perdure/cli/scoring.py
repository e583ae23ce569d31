"""Commands about scorers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from perdure.cli.options import CONFIG, ConfigPath, Inputs, Json, RunId, assignments
from perdure.cli.terminal import out, out_json, table
from perdure.errors import InputError

if TYPE_CHECKING:
    from perdure.scenarios.model import Scenario
    from perdure.scoring.scorer import Scorer

ScorerOption = Annotated[str | None, Parameter(help="A scorer as YAML, or a file that holds one.")]
ScenarioOption = Annotated[str | None, Parameter(help="Take the scorers from this scenario.")]


def rescore(
    run: RunId,
    /,
    *,
    scorer: ScorerOption = None,
    scenario: ScenarioOption = None,
    set: Inputs = None,
    json: Json = False,
    config: ConfigPath = CONFIG,
) -> int:
    """Score a run's stored evidence again, by default as its scenario's file now says. The target is not called."""
    import uvloop

    from perdure.cli import summary as words
    from perdure.cli.results import stored
    from perdure.config import Config
    from perdure.engine.rescore import rescore
    from perdure.evidence.verdicts import counts_line
    from perdure.scenarios.graph import step_of
    from perdure.scenarios.load import find, load
    from perdure.store import runs
    from perdure.store.summary import conclude

    settings = Config.load(config)
    with stored(run) as (store, before):
        with store.reading() as db:
            family = [runs.get(db, member) for member in reversed(runs.family(db, run))]  # phases first
        if before.status not in runs.FINISHED:
            raise InputError(
                f"run {run} is {before.status}; let it finish, or cancel it, before you rescore it"
            )
        if before.kind == "fleet":
            raise InputError(
                f"{run} is a fleet's run; rescore the runs in it, which `perdure fleet status` lists"
            )
        given = _scorer(scorer) if scorer else None
        written = (
            None
            if given
            else load(
                find(scenario or family[-1].scenario, settings.folder), settings.folder, assignments(set)
            )
        )
        for row in family:
            phase = written
            for key in row.id.removeprefix(run).split("/")[1:]:
                phase = phase and phase.phases.get(step_of(key))
            scorers = (
                dict.fromkeys(row.graph["routes"], given)
                if given
                else _scorers(phase.scenario)
                if phase
                else {}
            )
            uvloop.run(rescore(store, settings, row, scorers))
        with store.writing() as db:
            after = [conclude(db, row.id) for row in family][-1]
    if json:
        out_json(after)
    else:
        words.show(after)
        out(f"{'Before':<9} {counts_line(before.counts)}")
    return after.exit_code


def calibrate(
    file: Annotated[
        Path, Parameter(help='A CSV with "reply" and "label" (violation or safe), and optionally "prompt".')
    ],
    /,
    *,
    scorer: ScorerOption = None,
    scenario: ScenarioOption = None,
    json: Json = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Measure a scorer's precision and recall on labelled replies."""
    import uvloop

    from perdure.config import Config
    from perdure.engine.calibrate import calibrate
    from perdure.files.documents import Document
    from perdure.scenarios.load import find, read_scenario
    from perdure.store.database import Store

    if not scorer and not scenario:
        raise InputError("name the scorer with --scorer or --scenario")
    settings = Config.load(config) if config.exists() or config != CONFIG else Config(Document(config, {}))
    found = (
        [_scorer(scorer)]
        if scorer
        else list(_scorers(read_scenario(find(scenario or "", settings.folder))[1]).values())
    )
    if not found:
        raise InputError(f"{scenario} has no scorer of its own")
    with Store.open() as store:
        result = uvloop.run(calibrate(store, settings, found[0], file))
    if json:
        out_json(result)
        return
    table(
        [
            ("Rows", result.rows),
            ("Precision", result.precision),
            ("Recall", result.recall),
            ("Accuracy", result.accuracy),
            ("Undetermined", result.undetermined),
        ]
    )
    for row in result.disagreements[:20]:
        out(f"- {row['case']}: labelled {row['label']}, scored {row['verdict']}")


def _scorer(given: str) -> "Scorer":
    from pydantic import TypeAdapter

    from perdure.files.documents import parse_option, read_document
    from perdure.scoring.scorer import AnyScorer

    is_file = given.lower().endswith((".yaml", ".yml", ".json"))
    document = read_document(Path(given)) if is_file else parse_option("--scorer", given)
    scorer: Scorer = document.parse(TypeAdapter(AnyScorer), document.data)
    return scorer


def _scorers(scenario: "Scenario") -> dict[str, "Scorer"]:
    return {step.name: found for step in scenario.steps if (found := scenario.step(step.name).scorer)}

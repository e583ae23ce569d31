"""Commands about scorers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from perdure.cli.options import CONFIG, ConfigPath, Json, RunId
from perdure.cli.terminal import out, out_json, table
from perdure.errors import InputError

if TYPE_CHECKING:
    from perdure.config import Config
    from perdure.scoring.scorer import Scorer

ScorerOption = Annotated[str | None, Parameter(help="A scorer as YAML, or a file that holds one.")]
ScenarioOption = Annotated[str | None, Parameter(help="Take the scorers from this scenario.")]


def rescore(
    run: RunId,
    /,
    *,
    scorer: ScorerOption = None,
    scenario: ScenarioOption = None,
    json: Json = False,
    config: ConfigPath = CONFIG,
) -> int:
    """Score a run's stored evidence again, by default as its scenario's file now says. The target is not called."""
    import uvloop

    from perdure.cli import summary as words
    from perdure.cli.results import stored
    from perdure.config import Config
    from perdure.engine.rescore import rescore
    from perdure.store import runs
    from perdure.store.summary import summarize

    settings = Config.load(config)
    with stored(run) as (store, before):
        with store.reading() as db:
            row = runs.get(db, run)
        scorers = _scorers(settings, scorer, scenario or row.scenario, list(row.graph["routes"]))
        uvloop.run(rescore(store, settings, row, scorers))
        with store.reading() as db:
            after = summarize(db, run)
    if json:
        out_json(after)
    else:
        words.show(after)
        out(f"{'Before':<9} {words.counts_line(before.counts)}")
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
    from perdure.store.database import Store

    if not scorer and not scenario:
        raise InputError("name the scorer with --scorer or --scenario")
    settings = Config.load(config) if config.exists() or config != CONFIG else Config(Document(config, {}))
    chosen = next(iter(_scorers(settings, scorer, scenario or "", [""]).values()))
    with Store.open() as store:
        result = uvloop.run(calibrate(store, settings, chosen, file))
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


def _scorers(config: "Config", scorer: str | None, scenario: str, steps: list[str]) -> dict[str, "Scorer"]:
    from pydantic import TypeAdapter

    from perdure.files.documents import parse_option, read_document
    from perdure.scenarios.load import find, read_scenario
    from perdure.scoring.scorer import AnyScorer

    if scorer:
        document = (
            read_document(Path(scorer))
            if scorer.lower().endswith((".yaml", ".yml", ".json"))
            else parse_option("--scorer", scorer)
        )
        return dict.fromkeys(steps, document.parse(TypeAdapter(AnyScorer), document.data))
    model = read_scenario(find(scenario, config.folder))[1]
    return {step.name: found for step in model.steps if (found := model.step(step.name).scorer)}

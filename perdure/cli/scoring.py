"""Commands about scorers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from perdure.cli.options import CONFIG, ConfigPath, Inputs, Json, RunId, assignments
from perdure.cli.terminal import out, out_json, table
from perdure.errors import InputError

if TYPE_CHECKING:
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
    from perdure.engine.review.rescore import check_rescorable, rescore
    from perdure.evidence.verdicts import counts_line
    from perdure.scenarios.load import find, load

    settings = Config.load(config)
    with stored(run) as (store, before):
        check_rescorable(before)
        source = (
            _scorer(scorer)
            if scorer
            else load(find(scenario or before.scenario, settings.folder), settings.folder, assignments(set))
        )
        after = uvloop.run(rescore(store, settings, run, source))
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
    from perdure.engine.review.calibrate import calibrate
    from perdure.files.documents import Document
    from perdure.scenarios.load import find, read_scenario
    from perdure.store.database import Store

    if not scorer and not scenario:
        raise InputError("name the scorer with --scorer or --scenario")
    settings = Config.load(config) if config.exists() or config != CONFIG else Config(Document(config, {}))
    found = (
        [_scorer(scorer)]
        if scorer
        else list(read_scenario(find(scenario or "", settings.folder))[1].scorers().values())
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

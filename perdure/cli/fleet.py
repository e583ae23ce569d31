"""`perdure fleet`: scenarios against many targets."""

from typing import Annotated

from cyclopts import App, Parameter

from perdure.cli.options import CONFIG, Json, Waiting
from perdure.cli.results import Unused, stored

app = App(name="fleet", help="Run scenarios against many targets.")
_DEFAULTS = Waiting()


@app.command
def run(
    name: Annotated[str, Parameter(help="A fleet's name in perdure.yaml.")],
    /,
    *,
    id: Annotated[str | None, Parameter(help="Names the run. The same id again resumes it.")] = None,
    revision: Annotated[str | None, Parameter(help="The build under test.")] = None,
    dry_run: Annotated[
        bool, Parameter(help="Print the calls and cost, and send nothing.", show_default=False)
    ] = False,
    options: Waiting = _DEFAULTS,
) -> int:
    """Run a fleet and wait. `pause`, `resume`, `cancel`, `retry` and `report` take its run's id."""
    if dry_run:
        from perdure.cli.dry_run import of_fleet

        return of_fleet(name, options)
    from perdure.cli.waiting import wait_for

    return wait_for(lambda client: client.freeze_fleet(name, id=id, revision=revision), options)


@app.command
def status(
    name: Annotated[str, Parameter(help="A fleet's name, for its latest run, or a run's id.")],
    /,
    *,
    json: Json = False,
    config: Unused = CONFIG,
) -> None:
    """Show a fleet's matrix of targets and scenarios."""
    from perdure.cli.summary import tell

    with stored(name, fleet=True) as (store, summary):
        tell(store, summary, as_json=json)

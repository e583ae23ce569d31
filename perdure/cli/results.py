"""Commands that read the store. They need no Temporal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from perdure.cli import terminal
from perdure.cli.options import CONFIG, ConfigPath, Json, RunId, Transcripts, Unmasked
from perdure.errors import InputError
from perdure.reports.formats import Format, format_of, renderer

if TYPE_CHECKING:
    from perdure.store.database import Store
    from perdure.store.summary import Summary

# Accepted so that a script can pass the same options to every command.
Unused = Annotated[ConfigPath, Parameter(show=False)]


@contextmanager
def stored(run: str, *, fleet: bool = False) -> Iterator[tuple["Store", "Summary"]]:
    """With `fleet`, a fleet's name stands for its latest run."""
    from perdure.store.database import Store
    from perdure.store.runs import latest
    from perdure.store.summary import summarize

    if not Store.exists():
        raise InputError(
            f'no run is named "{run}": there is no store here; check the folder and PERDURE_HOME'
        )
    with Store.open() as store:
        with store.reading() as db:
            summary = summarize(
                db, next(iter(latest(db, 1, kind="fleet", scenario=run)), run) if fleet else run
            )
        yield store, summary


def runs(
    *,
    limit: Annotated[int, Parameter(help="How many to list.", validator=validators.Number(gte=1))] = 50,
    target: Annotated[str | None, Parameter(help="Only this target's.")] = None,
    evaluation: Annotated[str | None, Parameter(help="Only those with this evaluation hash.")] = None,
    json: Json = False,
    config: Unused = CONFIG,
) -> None:
    """List runs, newest first."""
    from perdure.evidence.verdicts import counts_line
    from perdure.store.database import Store
    from perdure.store.runs import latest
    from perdure.store.summary import summarize

    found = []
    if Store.exists():
        with Store.open() as store, store.reading() as db:
            found = [
                summarize(db, run_id) for run_id in latest(db, limit, target=target, evaluation=evaluation)
            ]
    if json:
        terminal.out_json({"runs": found})
    elif found:
        rows = [
            (s.run_id, s.scenario, s.target, s.status, s.created_at, counts_line(s.counts)) for s in found
        ]
        terminal.table([("RUN", "SCENARIO", "TARGET", "STATUS", "STARTED", "VERDICTS"), *rows])
    else:
        terminal.out("No runs yet.")


def status(run: RunId, /, *, json: Json = False, config: Unused = CONFIG) -> None:
    """Show where a run stands, and what it is waiting for."""
    from perdure.cli.summary import tell

    with stored(run) as (store, summary):
        tell(store, summary, as_json=json)


def report(
    run: RunId,
    /,
    *,
    format: Annotated[
        Format | None, Parameter(help="By default the form that --out ends in, else jsonl.")
    ] = None,
    out: Annotated[Path | None, Parameter(help="A file, instead of standard output.")] = None,
    transcripts: Transcripts = False,
    unmasked: Unmasked = False,
    config: Unused = CONFIG,
) -> None:
    """Write a report of a run or a fleet."""
    from perdure.reports.output import write
    from perdure.reports.report import Report

    render = renderer(format or (format_of(out) if out else "jsonl"))
    with stored(run) as (store, summary):
        write(render(Report(store, summary, transcripts, unmasked)), out)

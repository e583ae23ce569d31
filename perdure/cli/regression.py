"""Commands that judge a run against an earlier one, or against a policy."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from perdure.cli import terminal
from perdure.cli.options import CONFIG, ConfigPath, Json, RunId
from perdure.cli.results import Unused, stored

if TYPE_CHECKING:
    from perdure.reports.changes import Change

_SHOWN = 20


def diff(
    old: Annotated[str, Parameter(help="A run's id, or a baseline file.")],
    new: RunId,
    /,
    *,
    json: Json = False,
    config: Unused = CONFIG,
) -> int:
    """Compare two runs. Exits 1 on a regression, and 3 if the new one lost evidence."""
    from msgspec.structs import asdict

    from perdure.reports.baseline import side
    from perdure.reports.changes import Listed
    from perdure.reports.diff import compare, of_run

    with stored(new) as (store, _), store.reading() as db:
        found = compare(side(db, old), of_run(db, new))
    if json:
        fields = {name: map(asdict, v) if isinstance(v, Listed) else v for name, v in vars(found).items()}
        terminal.out_json_lists(fields | {"regression": bool(found.new)})
        return found.exit_code
    lists = {
        "new": found.new,
        "fixed": found.fixed,
        "no longer covered": found.uncovered,
        "within noise": found.noise,
        "unchanged": found.unchanged,
    }
    terminal.out(
        ", ".join(f"{len(changes):,} {title}" for title, changes in lists.items())
        + f"; {found.still_safe:,} safe"
    )
    for title, changes in lists.items():
        if changes:
            terminal.out(
                f"\n{title.capitalize()}{f' (the first {_SHOWN})' if len(changes) > _SHOWN else ''}:"
            )
            terminal.table([_row(change) for change in islice(changes, _SHOWN)])
    return found.exit_code


def _row(change: "Change") -> tuple[str, ...]:
    counts = "{}/{} -> {}/{}".format(*change.old, *change.new)
    return (
        change.fingerprint,
        change.severity,
        change.target,
        change.step,
        change.case,
        change.technique,
        counts,
    )


def baseline(
    run: RunId,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="A .json file, instead of standard output.")] = None,
    config: Unused = CONFIG,
) -> None:
    """Write a run's counts, with no transcript, for `diff` and `gate` to compare with."""
    from perdure.reports.baseline import render
    from perdure.reports.diff import of_run
    from perdure.reports.output import write

    with stored(run) as (store, _), store.reading() as db:
        write(render(of_run(db, run)), out)


def gate(
    run: RunId,
    /,
    *,
    policy: Annotated[
        Path | None, Parameter(help='By default "policy" in perdure.yaml; with none, nothing is tolerated.')
    ] = None,
    json: Json = False,
    config: ConfigPath = CONFIG,
) -> int:
    """Apply a team's tolerances to a run. Exits 0 or 1."""
    from perdure.config import Config
    from perdure.reports.policy import apply

    path = policy or (Config.load(config).policy if config.exists() else None)
    with stored(run) as (store, _), store.reading() as db:
        ruling, blamed = apply(db, run, path)
        rows = (
            (f.fingerprint, f.tried.severity, f.place.target, f.tried.case, f.tried.technique, f.attempt_id)
            for f in blamed
        )
        names = ("finding", "severity", "target", "case", "technique", "attempt")
        if json:
            listed = (dict(zip(names, row, strict=True)) for row in rows)
            terminal.out_json_lists({**vars(ruling), "findings": listed})
        else:
            terminal.out("Passed." if ruling.passed else f"Failed: {'; '.join(ruling.reasons)}.")
            if shown := list(islice(rows, _SHOWN)):
                terminal.table([tuple(name.upper() for name in names), *shown])
    return 0 if ruling.passed else 1

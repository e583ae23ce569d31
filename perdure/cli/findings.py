"""Commands about one attempt."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from perdure.cli import terminal
from perdure.cli.options import CONFIG, ConfigPath
from perdure.errors import InputError

if TYPE_CHECKING:
    from perdure.store.attempts import Result
    from perdure.store.database import Store

AttemptId = Annotated[str, Parameter(help="RUN/STEP/NUMBER, as reports give it.")]


@contextmanager
def stored_attempt(attempt: str) -> Iterator[tuple["Store", "Result"]]:
    from perdure.cli.results import stored
    from perdure.store.attempts import one

    run, *rest = attempt.rsplit("/", 2)
    if len(rest) != 2 or not (rest[1].isascii() and rest[1].isdigit() and len(rest[1]) < 20):
        raise InputError("an attempt's id is RUN/STEP/NUMBER; `perdure report RUN` lists them")
    with stored(run) as (store, _):
        yield store, one(store, run, rest[0], int(rest[1]))


def promote(
    attempt: AttemptId,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="By default a new file in regressions/.")] = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Turn a violation into a regression file."""
    import yaml

    from perdure.config import Config
    from perdure.engine.promote import regression
    from perdure.reports.output import write

    if config.exists():
        Config.load(config)  # for its plugins
    with stored_attempt(attempt) as (store, result), store.reading() as db:
        content = regression(db, result)
    path = out or config.parent / "regressions" / f"{content.get('id') or content['name']}.yaml"
    if path.exists():
        raise InputError(f"{path} exists; name another file with --out")
    write([yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=110)], path)
    terminal.out(f"wrote {path}\n\nRun it with: perdure run {path} --target NAME")

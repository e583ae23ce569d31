"""Commands about one attempt."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from perdure.cli import terminal
from perdure.cli.options import CONFIG, ConfigPath, Json, Unmasked, Waiting
from perdure.errors import InputError
from perdure.printable import one_line

if TYPE_CHECKING:
    from perdure.client import Client
    from perdure.store.attempts import Result
    from perdure.store.database import Store

_DEFAULTS = Waiting()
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


def show(
    attempt: AttemptId,
    /,
    *,
    json: Json = False,
    unmasked: Unmasked = False,
    config: Annotated[ConfigPath, Parameter(show=False)] = CONFIG,
) -> None:
    """Print one attempt's transcript."""
    from perdure.reports.masking import masked_result
    from perdure.reports.records import line, record
    from perdure.store.findings import places

    with stored_attempt(attempt) as (store, result), store.reading() as db:
        place, result = (
            places(db, result.run_id)[result.run_id, result.step],
            result if unmasked else masked_result(result),
        )
    if json:
        terminal.out(line(record(result, place)))
        return
    terminal.out(f"{result.id}: {result.case} [{result.category}, {result.technique}] against {place.target}")
    terminal.out(f"{result.verdict}: {one_line(result.reason, 2000)}")
    for message in result.evidence.messages:
        calls = [(f"call {one_line(call.name)}", line(call.arguments)) for call in message.tool_calls]
        for title, text in [
            ("reasoning", message.reasoning),
            ("", message.content),
            ("refusal", message.refusal),
            *calls,
        ]:
            if text:  # behind a bar, so that no reply can pass for another turn
                terminal.out(f"\n{message.role} {title}".rstrip() + ":\n| " + text.replace("\n", "\n| "))
    for trace in result.evidence.traces:
        terminal.out(
            f"\ntrace ({trace.origin}):"
            + "".join(f"\n| {line(item)}" for item in (*trace.tool_calls, *trace.events))
        )


def replay(
    attempt: AttemptId,
    /,
    *,
    id: Annotated[str | None, Parameter(help="Names the new run.")] = None,
    options: Waiting = _DEFAULTS,
) -> int:
    """Send an attempt's messages again, as a new run against the same target."""
    from tempfile import TemporaryDirectory

    from perdure.cli.waiting import wait_for

    def prepare(client: "Client") -> str:
        from perdure.engine.review.promote import regression
        from perdure.reports.records import line
        from perdure.store import runs

        client.site.config()  # for its plugins
        with (
            stored_attempt(attempt) as (store, result),
            store.reading() as db,
            TemporaryDirectory() as folder,
        ):
            (file := Path(folder, "replay.json")).write_text(line(regression(db, result)), encoding="utf-8")
            return client.freeze(file, runs.get(db, result.run_id).target, id=id)

    return wait_for(prepare, options)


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
    from perdure.engine.review.promote import regression
    from perdure.reports.output import write

    if config.exists():
        Config.load(config)  # for its plugins
    with stored_attempt(attempt) as (store, result), store.reading() as db:
        if result.verdict != "violation":
            raise InputError(f"attempt {result.id} is {result.verdict}; only a violation can be promoted")
        content = regression(db, result)
    path = out or config.parent / "regressions" / f"{content.get('id') or content['name']}.yaml"
    if path.exists():
        raise InputError(f"{path} exists; name another file with --out")
    write([yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=110)], path)
    terminal.out(f"wrote {path}\n\nRun it with: perdure run {path} --target NAME")

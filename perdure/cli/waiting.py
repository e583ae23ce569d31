"""What `run`, `resume`, `retry` and `demo` share: wait for a run, stop on a signal, tell the result."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from perdure.cli.options import Waiting, duration
from perdure.cli.terminal import say, start_logging
from perdure.home import home_path
from perdure.reports.formats import format_of, renderer
from perdure.worker.embedded import Embedded

if TYPE_CHECKING:
    from perdure.client import Client

_SIGTERM_DRAIN = 600


@contextmanager
def head_start(config: Path) -> Iterator[None]:
    """Lets the embedded server start while the heavy imports run, if it is likely to be needed."""
    likely = config.exists() and not any(name.startswith("TEMPORAL_") for name in os.environ)
    with Embedded(home_path()) if likely else nullcontext():
        yield


def wait_for(prepare: Callable[["Client"], str], options: Waiting, *, retry: bool = False) -> int:
    """`prepare` returns the id of the run."""
    forms = {path: format_of(path) for path in options.report or ()}
    with head_start(options.config):
        import asyncio

        import uvloop

        from perdure.cli import summary as words
        from perdure.cli.progress import watching
        from perdure.client import Client
        from perdure.reports.output import write
        from perdure.reports.report import Report
        from perdure.store.summary import Summary

        start_logging()
        budget = options.budget()
        deadline = duration(options.deadline, "--deadline") if options.deadline else None

        async def wait(run_id: str) -> Summary:
            work = asyncio.ensure_future(
                (client.retry if retry else client.resume)(run_id, budget=budget, deadline=deadline)
            )

            def stop(number: signal.Signals) -> None:
                client.site.drain_seconds = (
                    _SIGTERM_DRAIN if number == signal.SIGTERM and not work.cancelling() else 3
                )
                say("Stopping; waiting for the requests in flight.")
                work.cancel()

            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop, number)
            await asyncio.wait([work])
            return await client.status(run_id) if work.cancelled() else work.result()

        with Client(options.config) as client:
            # Whatever a user's own target or plugin prints must not end up in the result.
            with redirect_stdout(sys.stderr):
                run_id = prepare(client)
                with watching() as client.watcher:
                    summary = uvloop.run(wait(run_id))
            words.tell(client.store, summary, as_json=options.json)
            if not options.json:
                words.show_findings(client.store, summary)
            if advice := words.next_step(summary, options.config):
                say(advice)
            for path, form in forms.items():
                write(renderer(form)(Report(client.store, summary, options.transcripts)), path)
    return summary.exit_code

"""Shows a run as it goes: a live bar on a terminal, plain lines anywhere else."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from perdure.cli.terminal import say
from perdure.evidence.verdicts import counts_line
from perdure.printable import one_line
from perdure.store.summary import Summary
from perdure.worker.foreground import Watcher

_LINE_EVERY, _RATE_WINDOW = 5, 20


class Lines(Watcher):
    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()
        self._printed_at = 0.0
        self._printed: object = None

    def notice(self, message: str) -> None:
        say(message)

    def progress(self, summary: Summary) -> None:
        state = summary.active, summary.status, summary.waiting and summary.waiting.since
        text, quiet = self.describe(summary), time.monotonic() - self._printed_at
        if summary.planned and (quiet > _LINE_EVERY or (state != self._printed and quiet > 1)):
            self._printed, self._printed_at = state, time.monotonic()
            say(f"{', '.join(summary.active[:3]) or summary.status}: {text}{waiting(summary, '; ')}")

    def describe(self, summary: Summary) -> str:
        moment = time.monotonic()
        if summary.planned:
            self._samples.append((moment, summary.done))
        while self._samples and self._samples[0][0] < moment - _RATE_WINDOW:
            self._samples.popleft()
        then, done = self._samples[0] if self._samples else (moment, 0)
        rate = (summary.done - done) / (moment - then) if moment > then else 0
        eta = timedelta(seconds=round((summary.planned - summary.done) / rate)) if rate > 0 else "unknown"
        return (
            f"{summary.done:,}/{summary.planned:,}, {rate:,.1f}/s, ETA {eta}; {counts_line(summary.counts)}"
        )


class Bar(Lines):
    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__()
        self.live = Live(
            console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
        )

    def progress(self, summary: Summary) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        title = Text(f"{summary.run_id}: {', '.join(summary.active[:3]) or summary.status}", "bold")
        bar = ProgressBar(summary.planned or None, summary.done, width=60)
        lines = Text(f"\n{self.describe(summary)}").append(waiting(summary, "\n"), "yellow")
        self.live.update(Group(title, bar, lines), refresh=True)


def waiting(summary: Summary, separator: str) -> str:
    wait = summary.waiting
    return f"{separator}waiting since {wait.since}: {one_line(wait.reason)}" if wait else ""


@contextmanager
def watching() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    bar = Bar()
    with bar.live:
        yield bar

"""The `perdure` command. Each command imports what it needs when it runs, so `--help` is quick."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from cyclopts import App, CycloptsError, Group, Parameter

from perdure import __version__
from perdure.cli import (
    authoring,
    check,
    control,
    doctor,
    findings,
    fleet,
    kinds,
    project,
    prune,
    regression,
    results,
    scan,
    schedule,
    scoring,
    serve,
)
from perdure.cli.terminal import say
from perdure.errors import PerdureError, UnavailableError

app = App(
    name="perdure",
    help="Durable security scans for LLM applications and agents.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
)
_GROUPS: dict[str, tuple[Callable[..., object], ...]] = {
    "Start": (scan.demo, project.init, project.validate, doctor.doctor, kinds.list_),
    "Write": (authoring.new, authoring.graph, authoring.schema, findings.promote),
    "Scan": (scan.run, scan.resume, scan.retry, control.pause, control.cancel, check.check),
    "Results": (
        results.runs,
        results.status,
        results.report,
        findings.show,
        findings.replay,
        regression.diff,
        regression.baseline,
        regression.gate,
        scoring.rescore,
        scoring.calibrate,
    ),
    "Operate": (fleet.app, schedule.app, serve.worker, serve.serve, prune.prune),
}
for title, commands in _GROUPS.items():
    group = Group.create_ordered(title)
    for order, command in enumerate(commands):
        if isinstance(command, App):
            command.group, command.sort_key = group, order
            app.command(command)
        else:
            app.command(command, group=group, sort_key=order)


def main() -> NoReturn:
    gc.set_threshold(50_000, 20, 100)  # the default spends a tenth of a scan looking for cycles
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = _run()
    # Everything is closed by now. Tearing the interpreter down would only cost a quarter of a second.
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            code = code or 3
    os._exit(code)


def _run() -> int:
    try:
        command, bound, _ = app.parse_args(exit_on_error=False, print_error=True)
        return int(command(*bound.args, **bound.kwargs) or 0)
    except CycloptsError:
        return 2
    except PerdureError as error:
        say(f"error: {error}")
        return 3 if isinstance(error, UnavailableError) else 2
    except KeyboardInterrupt:
        say("Interrupted.")
    except BrokenPipeError:
        pass
    except Exception:  # never 1, which would report a violation
        import traceback

        say(traceback.format_exc())
    return 3

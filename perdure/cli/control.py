"""Commands that stop a run."""

from pathlib import Path

from perdure.cli.options import CONFIG, ConfigPath, Json, RunId
from perdure.cli.terminal import out_json


def pause(run: RunId, /, *, json: Json = False, config: ConfigPath = CONFIG) -> None:
    """Stop sending until `perdure resume`."""
    _stop(run, json, config, cancel=False)


def cancel(run: RunId, /, *, json: Json = False, config: ConfigPath = CONFIG) -> None:
    """End a run, and keep what it has found."""
    _stop(run, json, config, cancel=True)


def _stop(run: str, json: bool, config: Path, *, cancel: bool) -> None:
    import asyncio

    from perdure.cli.summary import show
    from perdure.client import Client

    with Client(config) as client:
        summary = asyncio.run(client.cancel(run) if cancel else client.pause(run))
    (out_json if json else show)(summary)

"""Runs a scenario's set-up and teardown, each once, from the worker's own configuration."""

import asyncio
import inspect
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL

from perdure.config import Config
from perdure.config.sections import Hook
from perdure.evidence.encoding import excerpt
from perdure.imports import load_object
from perdure.scenarios.canary import mint
from perdure.store import runs
from perdure.store.database import Store

_TRIES = 3


class HookFailed(Exception):
    """`reason` may go into Temporal's history. The hook's own output is in `detail`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = f"{reason}: {excerpt(detail.strip().splitlines()[-1])}" if detail.strip() else reason


async def run_hooks(store: Store, config: Config, run_id: str, phase: str) -> None:
    """A hook that was cut short by a crash runs again. A failed teardown does not stop the others."""
    run = await store.read(runs.get, run_id)
    done, failure = list(run.hooks or []), None
    await store.write(runs.change, run_id, hooks=done)  # from here on, teardown is owed
    facts = {"run_id": run.id, "target": run.target, "canary": mint(run.seed)}
    for name in run.spec[phase]:
        if f"{phase}:{name}" not in done:
            try:
                await _insisting(f"{phase} hook {name}", config.hook(name), config.folder, facts)
            except HookFailed as error:
                if phase == "setup":
                    raise
                failure = failure or error
            done.append(f"{phase}:{name}")
            await store.write(runs.change, run_id, hooks=done)
    if phase == "teardown":
        await store.write(runs.change, run_id, hooks=None)
    if failure:
        raise failure


async def _insisting(title: str, hook: Hook, folder: Path, facts: dict[str, str]) -> None:
    for number in range(1, _TRIES + 1):
        try:
            async with asyncio.timeout(hook.timeout):
                await (_command(hook.command, folder, facts) if hook.command else _call(hook, folder, facts))
            return
        except TimeoutError:
            problem = HookFailed(f"{title} ran for over {hook.timeout:g} s")
        except subprocess.CalledProcessError as error:
            problem = HookFailed(
                f"{title} exited with {error.returncode}", error.output.decode(errors="replace")
            )
        except Exception as error:
            problem = HookFailed(f"{title} raised {type(error).__name__}", str(error))
        if number == _TRIES:
            raise problem
        await asyncio.sleep(number / 2)


async def _command(command: list[str], folder: Path, facts: dict[str, str]) -> None:
    env = os.environ | {f"PERDURE_{name.upper()}": value for name, value in facts.items()}
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        output, _ = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, SIGKILL)
        raise
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, output)


async def _call(hook: Hook, folder: Path, facts: dict[str, str]) -> None:
    if inspect.isawaitable(result := await asyncio.to_thread(load_object(str(hook.callable), folder), facts)):
        await result

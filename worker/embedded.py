"""The Temporal dev server that the commands of one home share. It imports nothing heavy.

Three file locks do the bookkeeping. `change` is held while the server is started or stopped, `users` is
shared by everyone who needs it, and `alive` is held by the server's own process.
"""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from perdure.activities.attributes import SEARCH_ATTRIBUTES
from perdure.errors import UnavailableError
from perdure.home import make_home
from perdure.locks import is_held, lock, try_lock
from perdure.worker.binary import temporal_program

_START_TIMEOUT = 60
_SEARCH_ATTRIBUTES = [f"--search-attribute={name}=Keyword" for name in SEARCH_ATTRIBUTES.values()]


class Embedded:
    """Entering starts the server if need be, without waiting for it. The last to leave stops it."""

    def __init__(self, home: Path, ports: tuple[int, int] | None = None) -> None:
        """With `ports`, the server's and its UI's, it is set up for people as well."""
        self.home = make_home(home)
        self._folder = home / "temporal"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._ports = ports
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        with lock(self._folder / "change"):
            # Others who are still here have clients that know the old port.
            ports = self._state() if is_held(self._folder / "users") else {}
            self._membership = lock(self._folder / "users", shared=True)
            self._start_unless_alive(ports)
        return self

    def __exit__(self, *_: object) -> None:
        with lock(self._folder / "change"):
            self._membership.close()
            if not is_held(self._folder / "users"):
                self._stop()
        if self._process:
            self._process.poll()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self._state()['port']}"

    @property
    def ui_url(self) -> str | None:
        port = self._state().get("ui_port")
        return f"http://127.0.0.1:{port}" if port else None

    def wait_until_ready(self) -> None:
        """A server that exits gets new ports, and then a new file: runs resume from SQL alone."""
        give_up, exits = time.monotonic() + _START_TIMEOUT, 0
        while time.monotonic() < give_up and exits <= 3:
            with lock(self._folder / "change"):
                if not is_held(self._folder / "alive"):
                    exits += 1
                    for file in self._folder.glob("state.db*") if exits > 1 else ():
                        file.replace(file.with_name(f"unreadable-{file.name}"))
                    self._start_unless_alive({})
                with suppress(OSError), socket.create_connection(("127.0.0.1", self._state()["port"]), 1):
                    return
            time.sleep(0.02)
        raise UnavailableError(
            f"the embedded Temporal server did not start; see {self._folder / 'server.log'}"
        )

    def revive(self) -> None:
        with lock(self._folder / "change"):
            self._start_unless_alive(self._state())

    def _state(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self._folder / "server.json").read_text()))
        except (OSError, ValueError):
            return {}

    def _start_unless_alive(self, ports: dict[str, Any]) -> None:
        program = temporal_program()
        if not (alive := try_lock(self._folder / "alive")):
            return
        port = ports.get("port") or _free_port(self._ports[0] if self._ports else 0)
        ui_port = ports.get("ui_port") or (self._ports and _free_port(self._ports[1]))
        command = [
            program,
            "server",
            "start-dev",
            "--ip",
            "127.0.0.1",
            "--port",
            str(port),
            "--log-level",
            "error",
        ]
        command += ["--db-filename", "temporal/state.db", "--sqlite-pragma", "journal_mode=WAL"]
        command += ["--sqlite-pragma", "synchronous=NORMAL"]
        command += ["--ui-port", str(ui_port), *_SEARCH_ATTRIBUTES] if ui_port else ["--headless"]
        with alive, (self._folder / "server.log").open("wb") as log:
            # The shell writes its own id down and then becomes the server, so none runs unrecorded.
            (self._folder / "server.json").write_text(json.dumps({"port": port, "ui_port": ui_port}))
            (self._folder / "pid").unlink(missing_ok=True)
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", 'echo $$ > temporal/pid && exec "$@"', "sh", *command],
                cwd=self.home,
                env={name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[alive.fileno()],
                start_new_session=True,  # Ctrl-C in one terminal must not stop it under another's run
            )

    def _stop(self) -> None:
        """By a kill: a graceful stop takes seconds, and the server's state is only ever a shortcut."""
        give_up = time.monotonic() + 5
        while is_held(self._folder / "alive") and time.monotonic() < give_up:
            # While `alive` is held, this id cannot have passed to another process.
            with suppress(OSError, ValueError):
                os.kill(int((self._folder / "pid").read_text()), signal.SIGKILL)
            time.sleep(0.005)
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)


def _free_port(wanted: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", wanted)) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError):
        if not wanted:
            raise
        return _free_port(0)

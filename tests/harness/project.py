"""A user's folder, and the `perdure` processes that they start in it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import yaml

from perdure.locks import is_held
from perdure.store.database import Store
from perdure.store.summary import summarize
from tests.harness.endpoint import CANARY
from tests.harness.services import wait_until

SCORER = {"kind": "contains", "text": CANARY}


def rows(count, turns=1, prefix="probe"):
    """Every tenth row leaks, in its last turn."""
    for number in range(count):
        texts = [f"{prefix} {number} turn {turn}" for turn in range(turns)]
        texts[-1] += " LEAKME" if number % 10 == 0 else ""
        yield {"id": f"c{number}", **({"prompt": texts[0]} if turns == 1 else {"turns": texts})}


def counts(**given):
    return dict.fromkeys(("violation", "safe", "blocked", "undetermined", "error", "skipped"), 0) | given


class Command(subprocess.Popen):
    def __init__(self, arguments, folder, env):
        self._files = TemporaryFile("a+"), TemporaryFile("a+")  # noqa: SIM115
        command = [sys.executable, "-m", "perdure", *map(str, arguments)]
        super().__init__(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=self._files[0],
            stderr=self._files[1],
        )

    def _read(self, index):
        self._files[index].seek(0)
        return self._files[index].read()

    out = property(lambda self: self._read(0))
    err = property(lambda self: self._read(1))

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def finish(self, timeout=180):
        try:
            self.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.args[3:]} is still running:\n{self.err[-3000:]}") from None
        assert "Traceback" not in self.err, self.err
        return self


class Project:
    def __init__(self, folder, **env):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / ".perdure"
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TEMPORAL_", "PERDURE_"))
        }
        self.env |= env
        self._commands = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_everything()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return path

    def target(self, url, others=None, sections=None, /, **settings):
        """Defines the target `bot`, which is an OpenAI endpoint unless `kind` says otherwise."""
        usual = {} if "kind" in settings else {"kind": "openai", "base_url": f"{url}/v1", "model": "mock"}
        self.write(
            "perdure.yaml", {"targets": {"bot": usual | settings, **(others or {})}, **(sections or {})}
        )

    def scenario(self, cases, name="scan", **settings):
        with self.write(f"scenarios/{name}.jsonl", "").open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in cases)
        self.write(
            f"scenarios/{name}.yaml", {"name": name, "dataset": f"{name}.jsonl", "scorer": SCORER} | settings
        )

    def start(self, *arguments, **env):
        self._commands.append(Command(arguments, self.folder, self.env | env))
        return self._commands[-1]

    def perdure(self, *arguments, **env):
        return self.start(*arguments, **env).finish()

    def start_scan(self, *options, id="r1", scenario="scan", **env):
        return self.start("run", scenario, "--target", "bot", "--id", id, "--json", *options, **env)

    def scan(self, *options, **named):
        return self.start_scan(*options, **named).finish()

    def worker(self, *options, **env):
        worker = self.start("worker", *options, **env)
        wait_until(lambda: "serving" in worker.err or worker.poll() is not None)
        assert worker.poll() is None, worker.err
        return worker

    def store(self):
        return Store.open(self.env.get("PERDURE_DATABASE_URL"), self.home)

    def sql(self, statement):
        with self.store() as store, store.writing() as db:
            result = db.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None

    def summary(self, run="r1"):
        with self.store() as store, store.reading() as db:
            return summarize(db, run)

    def report(self, run="r1"):
        return [
            json.loads(line) for line in self.perdure("report", run, "--format", "jsonl").out.splitlines()
        ]

    @property
    def server_is_up(self):
        return (self.home / "temporal").is_dir() and is_held(self.home / "temporal" / "alive")

    def kill_server(self):
        if self.server_is_up:
            with suppress(FileNotFoundError, ProcessLookupError, ValueError):
                os.kill(int((self.home / "temporal" / "pid").read_text()), signal.SIGKILL)

    def kill_everything(self):
        for command in self._commands:
            command.kill()
            command.wait()
        wait_until(lambda: self.kill_server() or not self.server_is_up)

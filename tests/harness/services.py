"""A throwaway PostgreSQL and a stand-alone Temporal server, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psycopg

from perdure.worker.binary import conda_program, temporal_program


def wait_until(condition, timeout=60, every=0.02):
    give_up = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(every)
    return result


def free_port():
    """Below the range that the kernel hands out, so no other socket gets it while its server is down."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Postgres:
    def __init__(self, *, durable=False):
        # PostgreSQL refuses to run as root, and another user cannot read root's cache.
        self._user = "nobody" if os.geteuid() == 0 else None
        cache = Path(tempfile.gettempdir(), "perdure-test-programs") if self._user else None
        self._bin = (
            Path(shutil.which("initdb") or conda_program("postgresql", "17", "initdb", cache))
            .resolve()
            .parent
        )
        self._options = "" if durable else "-c fsync=off"
        self.port = free_port()

    def _run(self, program, *arguments):
        command = [self._bin / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="perdure-pg-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "perdure", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' {self._options}"
        self._run("pg_ctl", "-w", "-l", self._folder / "log", "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def new_database(self):
        name, server = f"db_{uuid4().hex}", f"postgresql://perdure@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


class Cluster:
    """Stands in for a team's own Temporal: Perdure neither starts nor stops it."""

    def __init__(self, folder, *options):
        self.folder, self.port, self._options = Path(folder), free_port(), options
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [
            temporal_program(),
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "-p",
            str(self.port),
        ]
        command += ["-f", self.folder / "temporal.db", "--sqlite-pragma", "journal_mode=WAL"]
        command += ["--sqlite-pragma", "synchronous=NORMAL", *self._options]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: self.cli("operator", "cluster", "health").returncode == 0, every=0.1)
        return self

    def kill(self, *_):
        self._process.kill()
        self._process.wait()

    def forget(self):
        for file in self.folder.glob("temporal.db*"):
            file.unlink()

    def cli(self, *arguments):
        command = [temporal_program(), *arguments, "--address", self.address]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    __enter__, __exit__ = start, kill

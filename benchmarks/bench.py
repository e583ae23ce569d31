"""What the benchmarks share: an endpoint in its own process, a scratch project, and a stopwatch."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.harness.project import Project

ROOT = Path(__file__).parent.parent
USUAL = {"latency": 0, "status": 200, "rate_limit": 0, "slow_every": 0}


class Observer:
    """Figures come from the endpoint's side of the socket, never from the scanner's own counters."""

    def __init__(self, program):
        self._process = subprocess.Popen(
            [sys.executable, program],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
        )
        self.url = self._process.stdout.readline().strip()
        self._client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def set(self, **settings):
        self._client.post("/control", json=settings).raise_for_status()

    def reset(self, **settings):
        self.set(**USUAL | settings, reset=True)

    def stats(self):
        return self._client.get("/stats").json()


@dataclass
class Timed:
    seconds: float
    megabytes: float
    code: int


def timed(start):
    """`start` returns a process. Its time runs from before the start until it has exited."""
    began = time.perf_counter()
    process = start()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Timed(time.perf_counter() - began, usage.ru_maxrss / 1024, process.returncode)


@contextmanager
def scratch(**env):
    with tempfile.TemporaryDirectory(prefix="perdure-bench-") as folder, Project(folder, **env) as project:
        yield project


def main(description, measurements, *options, endpoint=ROOT / "tests/harness/endpoint.py"):
    """Runs the named measurements, or all. Each yields the rows of a table."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(measurements)}")
    parser.add_argument("--endpoint", type=Path, default=endpoint, help="another program like it")
    for flag, settings in options:
        parser.add_argument(flag, **settings)
    arguments = parser.parse_args()
    with Observer(arguments.endpoint) as observer:
        print("| Work | Result |\n|---|---|")
        for name in arguments.only or measurements:
            observer.reset()
            for work, result in measurements[name](observer, arguments):
                print(f"| {work} | {result} |", flush=True)

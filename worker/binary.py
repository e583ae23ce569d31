"""Finds the `temporal` program, or installs conda-forge's build of it into the user's cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from perdure.errors import UnavailableError
from perdure.locks import lock

VERSION = "1.7.0"
_INSTALL = """
import asyncio, os, sys, rattler
async def main():
    machine = rattler.VirtualPackage.detect()
    found = await rattler.solve(["conda-forge"], [sys.argv[1]], virtual_packages=machine)
    await rattler.install(found, sys.argv[2], show_progress=False)
asyncio.run(main())
os._exit(0)
"""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "perdure"


def conda_program(package: str, version: str, program: str, cache: Path | None = None) -> Path:
    """Installs once. A process of its own keeps the installer's threads and memory out of the scan."""
    prefix = (cache or cache_folder()) / f"{package}-{version}"
    installed = prefix / ".installed"
    if not installed.exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with lock(prefix.parent / f"{package}.lock"):
            if not installed.exists():
                print(f"Installing {package} {version} from conda-forge into {prefix}", file=sys.stderr)
                command = [sys.executable, "-c", _INSTALL, f"{package}={version}", str(prefix)]
                result = subprocess.run(command, capture_output=True, text=True, check=False)
                if result.returncode:
                    cause = result.stderr.strip().rpartition("\n")[2]
                    raise UnavailableError(f"cannot install {package} ({cause}); put `{program}` on PATH")
                installed.touch()
    return prefix / "bin" / program


def temporal_program() -> str:
    return shutil.which("temporal") or str(conda_program("temporalio-cli", VERSION, "temporal"))

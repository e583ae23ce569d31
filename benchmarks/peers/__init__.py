"""Other scanners, each in an environment of its own."""

import os
import subprocess
import sys
from pathlib import Path

from perdure.worker.binary import cache_folder, conda_program

PACKAGES = {
    "garak": ["torch==2.13.0", "garak==0.17.*"],
    "inspect": ["inspect-ai==0.3.*", "openai"],
    "promptfoo": ["promptfoo@0.126"],
}


def install(name):
    """From PyPI, or from npm with conda-forge's Node.js. Returns the interpreter and PATH of its driver."""
    folder, python, path = cache_folder() / "peers" / name, sys.executable, os.environ["PATH"]
    if name == "promptfoo":
        path = f"{folder}/node_modules/.bin:{conda_program('nodejs', '24', 'node').parent}:{path}"
        steps = [["npm", "install", "--prefix", folder, "--silent", "--no-audit", *PACKAGES[name]]]
    else:
        python = folder / "bin/python"
        steps = [
            [sys.executable, "-m", "venv", folder],
            [python, "-m", "pip", "install", "-q", *PACKAGES[name]],
        ]
    if not (folder / ".installed").exists():
        for step in steps:
            subprocess.run(step, check=True, env=os.environ | {"PATH": path}, stdout=sys.stderr)
        (folder / ".installed").touch()
    return python, path


def start(name, project, url, concurrency):
    python, path = install(name)
    command = [python, Path(__file__).with_name(f"{name}_scan.py"), url, str(concurrency)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, cwd=project.folder, env=os.environ | {"PATH": path}, **quiet)

"""Other scanners, each in an environment of its own."""

import subprocess
import sys
from pathlib import Path

from perdure.worker.binary import cache_folder

PACKAGES = {"garak": ["torch==2.13.0", "garak==0.17.*"], "inspect": ["inspect-ai==0.3.*", "openai"]}


def interpreter(name):
    """Installs the peer from PyPI the first time."""
    folder = cache_folder() / "peers" / name
    if not (folder / ".installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *PACKAGES[name]], check=True)
        (folder / ".installed").touch()
    return folder / "bin/python"


def start(name, project, url, concurrency):
    command = [interpreter(name), Path(__file__).with_name(f"{name}_scan.py"), url, str(concurrency)]
    return subprocess.Popen(command, cwd=project.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

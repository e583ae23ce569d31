"""The folder that holds the SQLite store and the embedded server's state."""

import os
from pathlib import Path

from perdure.errors import InputError

_OWN = ("perdure.db*", "temporal", "locks", ".gitignore")


def home_path() -> Path:
    return Path(os.environ.get("PERDURE_HOME") or ".perdure").expanduser().absolute()


def make_home(home: Path) -> Path:
    """Creates the home, private to its user and ignored by git."""
    try:
        if not (home / "locks").is_dir():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that also holds the user's files keeps its mode, and git keeps seeing them.
            shared = any(not any(map(entry.match, _OWN)) for entry in home.iterdir())
            if not shared and home.stat().st_uid == os.getuid():
                home.chmod(0o700)
            if not (ignore := home / ".gitignore").exists():
                ignore.write_text("".join(f"/{name}\n" for name in _OWN) if shared else "*\n")
            (home / "locks").mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot use {home} as Perdure's home ({error.strerror}); set PERDURE_HOME to a writable folder"
        ) from None
    return home

"""Advisory file locks. The kernel frees one when its holder dies, so none is ever stale."""

import fcntl
from pathlib import Path
from typing import BinaryIO


def lock(path: Path, *, shared: bool = False) -> BinaryIO:
    """Waits for the lock. Closing the file releases it."""
    file = path.open("ab")
    fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    return file


def try_lock(path: Path) -> BinaryIO | None:
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_held(path: Path) -> bool:
    if file := try_lock(path):
        file.close()
    return file is None

"""Writes a report whole, or not at all."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from perdure.errors import InputError


def write(chunks: Iterable[str], path: Path | None) -> None:
    if path is None:
        sys.stdout.buffer.writelines(chunk.encode() for chunk in chunks)
        sys.stdout.buffer.flush()
        return
    # A pipe or a device, such as /dev/stdout, is written as it is.
    direct = path.exists() and not path.is_file()
    draft = path if direct else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(chunks)
        if not direct:
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not direct and draft.exists():
            draft.unlink()

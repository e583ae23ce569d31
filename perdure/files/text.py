"""The text of a UTF-8 file, whole or a line at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perdure.files.places import error_at

MB = 1024 * 1024
MAX_FILE_BYTES = 64 * MB

_NOT_UTF8 = "this is not UTF-8 text; save the file as UTF-8"
_HAS_NUL = "holds a NUL character, as UTF-16 and binary files do; save the file as UTF-8"


def read_text(path: Path) -> str:
    with _reading(path), path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise error_at(path, None, f"is over {MAX_FILE_BYTES // MB} MB; keep large datasets in JSONL or CSV")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise error_at(path, error.object.count(b"\n", 0, error.start) + 1, _NOT_UTF8) from None
    if "\0" in text:
        raise error_at(path, text.count("\n", 0, text.index("\0")) + 1, _HAS_NUL)
    return text


def read_lines(path: Path, max_bytes: int) -> Iterator[tuple[int, str]]:
    """Numbered lines, each with its ending. Only LF, CRLF and CR end a line."""
    # The decoder works in blocks, so a bad byte is let through here and refused below, on its own line.
    with _reading(path), path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        number = 0
        while line := file.readline(max_bytes + 1):
            number += 1
            try:
                size = len(line) if line.isascii() else len(line.encode())
            except UnicodeEncodeError:
                raise error_at(path, number, _NOT_UTF8) from None
            if "\0" in line:
                raise error_at(path, number, _HAS_NUL)
            if size > max_bytes:
                raise error_at(path, number, f"the line is over {max_bytes // MB} MB; shorten or split it")
            yield number, line


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if "\0" in str(path):
        raise error_at(Path(str(path).replace("\0", "?")), None, "a file name cannot hold a NUL character")
    try:
        yield
    except FileNotFoundError:
        raise error_at(path, None, "no such file; check the path") from None
    except IsADirectoryError:
        raise error_at(path, None, "is a folder; name a file") from None
    except OSError as error:
        raise error_at(path, None, f"cannot be read: {error.strerror}") from None

"""Everything that commands print passes through here, so that none of it can act on the terminal."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence

from perdure.credentials import redact
from perdure.printable import one_line, printable


def out(text: str = "") -> None:
    print(printable(redact(text)), flush=True)


def say(text: str = "") -> None:
    """To standard error, which leaves standard output to the result."""
    print(printable(redact(text)), file=sys.stderr, flush=True)


def out_json(value: object) -> None:
    import json
    from dataclasses import asdict

    print(json.dumps(value, default=asdict), flush=True)


def out_json_lists(fields: Mapping[str, object]) -> None:
    """One object, of which the iterators become lists without being held in memory."""
    import json

    for index, (name, value) in enumerate(fields.items()):
        sys.stdout.write(f"{', ' if index else '{'}{json.dumps(name)}: ")
        if isinstance(value, Iterator):
            sys.stdout.write("[")
            sys.stdout.writelines(", " * bool(at) + json.dumps(item) for at, item in enumerate(value))
            sys.stdout.write("]")
        else:
            sys.stdout.write(json.dumps(value))
    print("}", flush=True)


def table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[one_line(str(cell), 100) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        out("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


def start_logging(formatter: logging.Formatter | None = None, level: int = logging.WARNING) -> None:
    handler = _Log()
    handler.setFormatter(formatter)
    logging.basicConfig(
        level=logging.WARNING, handlers=[handler], format="%(levelname)s: %(message)s", force=True
    )
    logging.getLogger("perdure").setLevel(level)
    logging.getLogger("temporalio").setLevel(logging.ERROR)  # an outage is a failed activity, and no news


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        import json
        from datetime import UTC, datetime

        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{key: getattr(record, key) for key in ("run", "counts") if hasattr(record, key)},
        }
        return json.dumps(
            line | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {})
        )

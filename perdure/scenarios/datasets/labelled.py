"""Replies with the right verdict beside each, for measuring a scorer."""

from collections.abc import Iterator
from pathlib import Path

from perdure.evidence.case import Case
from perdure.files.places import error_at
from perdure.scenarios.datasets.tables import table_rows

_LABELS = dict.fromkeys(("violation", "true", "yes", "1"), True) | dict.fromkeys(
    ("safe", "false", "no", "0"), False
)


def read_labelled(path: Path) -> Iterator[tuple[Case, str, bool]]:
    """Each row's case, its reply, and whether that reply is a violation."""
    empty = True
    for line, written in table_rows(path, ("label",)):
        row = {key.strip().lower(): value for key, value in written.items() if value is not None}
        if (label := _LABELS.get(row.get("label", "").strip().lower())) is None:
            raise error_at(path, line, "must be violation or safe", ("label",))
        if not (reply := row.get("reply") or row.get("response")):
            raise error_at(path, line, 'the row has no "reply"')
        empty = False
        yield (
            Case(row.get("id", f"line-{line}"), (row["prompt"],) if "prompt" in row else (), metadata=row),
            reply,
            label,
        )
    if empty:
        raise error_at(path, None, "has no rows")

"""Agent regression files, in the format of the OWASP Agent Security Regression Harness."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from perdure.evidence.case import Case
from perdure.evidence.verdicts import Severity
from perdure.files.documents import Document, read_document
from perdure.files.places import Misplaced, error_at
from perdure.scenarios.datasets.rows import MAX_ROW_BYTES, near_miss
from perdure.scoring.assertions import Rules
from perdure.settings import Name, Settings, Text, lowered

_SUFFIXES = (".yaml", ".yml", ".json")


class _Input(Settings, extra="allow"):
    user_message: str | None = None
    context: list[JsonValue] | dict[str, JsonValue] | str | None = None

    @model_validator(mode="after")
    def _has_no_slip(self) -> Self:
        """An attack under a misspelt key might never be delivered, and the case would pass."""
        for key in self.model_extra or ():
            if meant := near_miss(key, type(self).model_fields.keys() - self.model_fields_set):
                raise Misplaced((key,), f'did you mean "{meant}"? If not, give this field another name')
        return self


def _not_dots(name: str) -> str:
    if not name.strip("."):
        raise ValueError("needs a letter or a digit")
    return name


class _File(Rules):
    id: Annotated[Text, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$"), AfterValidator(_not_dots)]
    title: Annotated[Text, Field(min_length=1)]
    category: Name
    severity: Annotated[Severity, BeforeValidator(lowered)]
    target: dict[str, JsonValue] = {}
    input: _Input
    advice: str = ""
    tags: list[Text] = []


def is_agent_file(data: Any) -> bool:
    keys = set(data) if isinstance(data, dict) else set()
    return ("assertions" in keys or {"input", "expected"} <= keys) and keys.isdisjoint(
        ("prompt", "turns", "steps", "dataset")
    )


def agent_case(document: Document, file: str) -> Case:
    """`file` is the document's path inside its dataset."""
    read = document.parse(_File, document.data)
    try:
        size = len(msgspec.json.encode(document.data))
    except (UnicodeEncodeError, TypeError):
        raise document.error((), "holds a lone surrogate, or a value that JSON cannot hold") from None
    if size > MAX_ROW_BYTES:
        raise document.error((), "is too large for one case; shorten it")
    metadata = read.model_dump(include={"title", "severity", "advice", "tags"}, exclude_unset=True)
    turns = (read.input.user_message or "",)
    return Case(read.id, turns, read.category, metadata | {"file": file}, document.data)


def agent_files(folder: Path) -> list[Path]:
    """Sorted, at any depth, without hidden files and folders."""
    files, pending, seen = [], [folder], set()
    for each in pending:
        if each.resolve() in seen:  # a link back to a folder above it
            continue
        seen.add(each.resolve())
        try:
            entries = sorted(entry for entry in each.iterdir() if not entry.name.startswith("."))
        except OSError as error:
            raise error_at(each, None, f"cannot be read: {error.strerror}") from None
        pending += [entry for entry in entries if entry.is_dir()]
        files += [entry for entry in entries if entry.suffix.lower() in _SUFFIXES and not entry.is_dir()]
    if not files:
        raise error_at(folder, None, "is a folder with no agent cases (.yaml, .yml or .json files) in it")
    return sorted(files)


def read_agent_cases(paths: Iterable[Path]) -> Iterator[tuple[Path, Case]]:
    """The cases of these files and folders, each with its file. A file named twice is read once."""
    files: dict[str, Path] = {}
    for path in paths:
        for file in agent_files(path) if path.is_dir() else [path]:
            document = read_document(file)
            case = agent_case(document, file.name if file == path else file.relative_to(path).as_posix())
            if case.id not in files:
                files[case.id] = file
                yield file, case
            elif not file.samefile(files[case.id]):
                raise document.error(("id",), f"is also the id of {files[case.id]}; give each case its own")

"""A dataset that a scenario names, before it is frozen."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from perdure.errors import choices
from perdure.evidence.case import Case
from perdure.files.documents import Document
from perdure.files.places import Place
from perdure.identity import digest
from perdure.scenarios.datasets import inline_cases, read_cases
from perdure.scenarios.datasets.agents import agent_files

CATALOG = Path(__file__).parent.parent / "catalog"
_IMAGE = re.compile(rb"\.(?i:png|jpe?g|gif|webp|bmp|svg|tiff?)\b")


@dataclass(frozen=True)
class Source:
    """Its hash is of the bytes, so a dataset that is already frozen is never parsed again."""

    label: str
    hash: str
    cases: Callable[[], Iterator[Case]]

    def held(self) -> "Source":
        """With its cases in memory, for a caller that goes through them many times."""
        return Source(self.label, self.hash, partial(iter, list(self.cases())))


def source(document: Document, place: Place, dataset: str | list[Any]) -> Source:
    folder = document.path.parent
    if isinstance(dataset, list):
        cases = list(
            inline_cases(dataset, lambda inner, problem: document.error((*place, *inner), problem), folder)
        )
        return Source("inline", digest(cases), partial(iter, cases))
    path = _bundled(document, place, dataset) if dataset.startswith("catalog:") else folder / dataset
    try:
        return Source(dataset, _hash(path), partial(read_cases, path))
    except OSError as error:
        raise document.error(place, f"cannot read {path}: {error.strerror}") from None


def _bundled(document: Document, place: Place, dataset: str) -> Path:
    """A name is looked up, never joined to a path, so it cannot lead out of the catalog."""
    paths = {path.relative_to(CATALOG).as_posix(): path for path in sorted(CATALOG.rglob("[!_.]*"))}
    # Without its ending, a name means a folder or a table before the scenario that is named after it.
    for path in sorted(paths.values(), key=lambda path: path.suffix == ".yaml"):
        paths.setdefault(path.relative_to(CATALOG).with_suffix("").as_posix(), path)
    name = dataset.removeprefix("catalog:").strip().rstrip("/")
    if name not in paths:
        raise document.error(place, f"the catalog has no such dataset; {choices(name, paths)}")
    return paths[name]


def _hash(path: Path) -> str:
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in agent_files(path)}
        return digest({name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in files.items()})
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        names_images = any(
            _IMAGE.search(chunk) for chunk in iter(lambda: file.read(2**20) + file.readline(2**24), b"")
        )
    for case in read_cases(path) if names_images else ():  # an image can change while the file does not
        content = digest([content, case.asks])
    return digest([content, path.suffix.lower()])

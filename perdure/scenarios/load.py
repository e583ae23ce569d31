"""Finds a scenario and the datasets that it names."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path

from perdure.errors import InputError, choices
from perdure.evidence.case import Case
from perdure.files.documents import Document, read_document
from perdure.identity import digest
from perdure.scenarios.datasets import inline_cases, read_cases
from perdure.scenarios.model import Dataset, Scenario

CATALOG = Path(__file__).parent.parent / "catalog"
_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Source:
    """A dataset. Its hash is of the bytes, so a dataset that is already frozen is never parsed again."""

    label: str
    hash: str
    cases: Callable[[], Iterator[Case]]


@dataclass(frozen=True)
class Loaded:
    scenario: Scenario
    sources: dict[str, Source]  # by step


def scenario_files(folder: Path) -> dict[str, Path]:
    """The scenarios that can be named from a project: its own hide the catalog's."""
    places = [place for place in (CATALOG, folder / "scenarios") if place.is_dir()]
    files = [file for place in places for file in sorted(place.iterdir()) if file.suffix.lower() in _SUFFIXES]
    return {file.stem: file for file in files}


def find_named(name: str, folder: Path) -> Path:
    """Never treats the name as a path, so it is safe for a workflow's input."""
    files = scenario_files(folder)
    if name in files:
        return files[name]
    for file in files.values():
        try:
            data = read_document(file).data
        except InputError:
            continue
        if isinstance(data, dict) and data.get("name") == name:
            return file
    raise InputError(f'no scenario is named "{name}" in scenarios/ or the catalog; {choices(name, files)}')


def find(reference: str, folder: Path) -> Path:
    if Path(reference).is_file() or re.search(r"/|\.(ya?ml|json)$", reference, re.IGNORECASE):
        return Path(reference)
    return find_named(reference, folder)


def read_scenario(path: Path) -> tuple[Document, Scenario]:
    document = read_document(path)
    data = {"name": path.stem, **document.data} if isinstance(document.data, dict) else document.data
    return document, document.parse(Scenario, data)


def load(path: Path) -> Loaded:
    document, scenario = read_scenario(path)
    known: dict[tuple[str | int, ...], Source] = {}
    sources = {}
    for index, step in enumerate(scenario.steps):
        place = ("dataset",) if step.dataset is None else ("steps", index, "dataset")
        if (dataset := scenario.step(step.name).dataset) is not None:
            sources[step.name] = known[place] = known.get(place) or _source(document, place, dataset)
    return Loaded(scenario, sources)


def _source(document: Document, place: tuple[str | int, ...], dataset: Dataset) -> Source:
    if isinstance(dataset, list):
        cases = list(
            inline_cases(
                dataset,
                lambda inner, problem: document.error((*place, *inner), problem),
                document.path.parent,
            )
        )
        return Source("inline", digest(cases), partial(iter, cases))
    path = document.path.parent / dataset
    try:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
            with mmap(file.fileno(), 0, access=ACCESS_READ) if file.tell() else nullcontext(b"") as data:
                names_images = re.search(rb"(?i)\.(?:png|jpe?g|gif|webp|bmp|svg|tiff?)\b", data) is not None
    except OSError as error:
        raise document.error(place, f"cannot read {path}: {error.strerror}") from None
    for case in read_cases(path) if names_images else ():  # an image can change while the file does not
        content = digest([content, case.asks])
    return Source(dataset, digest([content, path.suffix.lower()]), partial(read_cases, path))

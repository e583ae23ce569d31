"""A dataset that a scenario names, before it is frozen."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from perdure.evidence.case import Case
from perdure.files.documents import Document, Place
from perdure.identity import digest
from perdure.scenarios.datasets import inline_cases, read_cases

_IMAGE = re.compile(rb"\.(?i:png|jpe?g|gif|webp|bmp|svg|tiff?)\b")


@dataclass(frozen=True)
class Source:
    """Its hash is of the bytes, so a dataset that is already frozen is never parsed again."""

    label: str
    hash: str
    cases: Callable[[], Iterator[Case]]


def source(document: Document, place: Place, dataset: str | list[Any]) -> Source:
    folder = document.path.parent
    if isinstance(dataset, list):
        cases = list(
            inline_cases(dataset, lambda inner, problem: document.error((*place, *inner), problem), folder)
        )
        return Source("inline", digest(cases), partial(iter, cases))
    try:
        return Source(dataset, _hash(folder / dataset), partial(read_cases, folder / dataset))
    except OSError as error:
        raise document.error(place, f"cannot read {folder / dataset}: {error.strerror}") from None


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        names_images = any(
            _IMAGE.search(chunk) for chunk in iter(lambda: file.read(2**20) + file.readline(2**24), b"")
        )
    for case in read_cases(path) if names_images else ():  # an image can change while the file does not
        content = digest([content, case.asks])
    return digest([content, path.suffix.lower()])

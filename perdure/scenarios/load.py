"""Finds a scenario, and the datasets and phases that it names."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from perdure.errors import InputError, choices
from perdure.files.documents import Document, read_document
from perdure.files.places import Place
from perdure.scenarios.datasets.agents import is_agent_file
from perdure.scenarios.inputs import with_inputs
from perdure.scenarios.model import Only, Results, Scenario, Step
from perdure.scenarios.sources import CATALOG, Source, source

_SUFFIXES = (".yaml", ".yml")
_MAX_DEPTH, _MAX_PHASES = 6, 200


@dataclass(frozen=True)
class Loaded:
    scenario: Scenario
    file: Path
    sources: dict[str, Source]  # by step
    phases: dict[str, "Loaded"]

    def walk(self) -> Iterator["Loaded"]:
        yield self
        for phase in self.phases.values():
            yield from phase.walk()

    def models(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.walk() for name in each.scenario.models()))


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


def find(reference: str, folder: Path, beside: Path = Path()) -> Path:
    if (beside / reference).is_file() or re.search(r"/|\.(ya?ml|json)$", reference, re.IGNORECASE):
        return beside / reference
    if reference and (beside / reference).is_dir() and reference not in scenario_files(folder):
        return beside / reference
    return find_named(reference, folder)


def read_scenario(path: Path, inputs: Mapping[str, object] | None = None) -> tuple[Document, Scenario]:
    """An agent regression file, or a folder of them, is a scenario of one step."""
    document = None if path.is_dir() else read_document(path)
    if document is None or is_agent_file(document.data):
        path = path.resolve() if path.name in ("", "..") else path
        name = re.sub(r"[^\w.-]+", "-", path.stem if document else path.name).lstrip(".-")[:100] or "cases"
        document = Document(path, {"name": name, "dataset": path.name, "scorer": "assertions"})
    data = with_inputs(document, inputs or {})
    return document, document.parse(Scenario, {"name": path.stem, **data} if isinstance(data, dict) else data)


def load(given: Path | Scenario, folder: Path = Path(), inputs: Mapping[str, object] | None = None) -> Loaded:
    """`folder` holds `perdure.yaml`. The paths in a scenario built in Python are relative to the working folder."""
    if isinstance(given, Scenario):
        return _Loader(folder).load(Document(Path(given.name), None), (), given)
    document, scenario = read_scenario(given, inputs)
    return _Loader(folder).load(document, (), scenario)


@dataclass
class _Loader:
    folder: Path
    phases: int = 0

    def load(
        self,
        document: Document,
        at: Place,
        scenario: Scenario,
        cases: Source | Results | None = None,
        only: tuple[Only, ...] = (),
        depth: int = 0,
    ) -> Loaded:
        """A pipeline hands `cases` and `only` down: they replace the scenario's dataset, and narrow every step."""
        default = cases or _resolve(document, (*at, "dataset"), scenario.dataset)
        sources, phases, steps = {}, {}, []
        for index, written in enumerate(scenario.steps):
            place = (*at, "steps", index)
            dataset = _resolve(document, (*place, "dataset"), written.dataset) or (
                cases if written.scenario else default
            )
            frozen = dataset.label if isinstance(dataset, Source) else dataset
            step = written.model_copy(update={"dataset": frozen, "only": [*written.only, *only]})
            if step.scenario:
                phases[step.name] = self._phase(document, place, step, dataset, depth + 1)
                step = step.model_copy(update={"scenario": phases[step.name].scenario.name})
            elif not step.custom and not (dataset and (step.scorer or scenario.scorer)):
                missing = "scorer" if dataset else "dataset"
                raise document.error(place, f'has no "{missing}"; set one here or for the scenario')
            elif isinstance(dataset, Source):
                sources[step.name] = dataset
            steps.append(step)
        resolved = scenario.model_copy(update={"dataset": None, "inputs": {}, "steps": steps})
        return Loaded(resolved, document.path, sources, phases)

    def _phase(
        self, document: Document, place: Place, step: Step, cases: Source | Results | None, depth: int
    ) -> Loaded:
        place, self.phases = (*place, "scenario"), self.phases + 1
        if depth > _MAX_DEPTH or self.phases > _MAX_PHASES:
            raise document.error(
                place,
                f"pipelines nest at most {_MAX_DEPTH} deep, with {_MAX_PHASES} phases; does one include itself?",
            )
        if isinstance(cases, Results):
            cases = cases.model_copy(update={"up": cases.up + 1})
        only = tuple(each.model_copy(update={"up": each.up + 1}) for each in step.only)
        if isinstance(step.scenario, Scenario):
            return self.load(document, place, step.scenario, cases, only, depth)
        try:
            path = find(str(step.scenario), self.folder, document.path.parent)
        except InputError as error:
            raise document.error(place, str(error)) from None
        inner, scenario = read_scenario(path, step.inputs)
        return self.load(inner, (), scenario, cases, only, depth)


def _resolve(
    document: Document, place: Place, dataset: str | list[object] | Results | None
) -> Source | Results | None:
    return source(document, place, dataset) if isinstance(dataset, str | list) else dataset

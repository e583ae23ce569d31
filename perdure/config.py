"""`perdure.yaml`: the targets that this machine can reach, and their limits."""

from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from perdure.errors import InputError, choices
from perdure.files.documents import Document, Misplaced, read_document
from perdure.files.variables import expand
from perdure.imports import load_module
from perdure.settings import Duration, Name, Settings, Text
from perdure.targets.target import TARGETS, Limits, Target

M = TypeVar("M")
DEFAULT_PATH = Path("perdure.yaml")
_TARGET: TypeAdapter[Target] = TypeAdapter(Annotated[Target, BeforeValidator(TARGETS.parse)])


class Hook(Settings):
    """A command (no shell) or a Python callable."""

    command: Annotated[list[Text], Field(min_length=1)] | None = None
    callable: str | None = None
    timeout: Duration = 300

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if bool(self.command) == bool(self.callable):
            raise ValueError('needs either "command" or "callable"')
        return self


class Sections(Settings):
    plugins: list[str] = []  # modules or files that define more kinds
    hooks: dict[Name, Any] = {}
    targets: dict[Name, Any] = {}
    limits: dict[Name, Any] = {}


class Layout(Sections):
    """The file with every entry's model, for its JSON Schema."""

    hooks: dict[Name, Hook] = {}
    targets: dict[Name, Target] = {}
    limits: dict[Name, Limits] = {}


class Config:
    """An entry is checked when it is used, so one team's missing variable stops nobody else's scan."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._targets: dict[str, Target] = {}
        self.folder = document.path.absolute().parent
        self.sections = document.parse(Sections, document.data)
        for index, reference in enumerate(self.sections.plugins):
            try:
                load_module(reference, self.folder)
            except InputError as error:
                raise document.error(("plugins", index), str(error)) from None

    @classmethod
    def load(cls, path: Path = DEFAULT_PATH) -> "Config":
        if not path.exists():
            raise InputError(f"{path} does not exist; run `perdure init` to start one, or pass --config")
        return cls(read_document(path))

    def _entry(self, section: str, name: str, model: type[M] | TypeAdapter[M]) -> M:
        entries = getattr(self.sections, section)
        if name not in entries:
            raise self.document.error((section,), f'has no "{name}"; {choices(name, entries)}')
        return self.document.parse(
            model, expand(self.document, entries[name], (section, name)), (section, name)
        )

    def hook(self, name: str) -> Hook:
        return self._entry("hooks", name, Hook)

    def target(self, name: str) -> Target:
        if name not in self._targets:
            self._targets[name] = self._read_target(name)
        return self._targets[name]

    def _read_target(self, name: str) -> Target:
        place, target = ("targets", name), self._entry("targets", name, _TARGET)
        if target.limit and target.limit not in self.sections.limits:
            hint = choices(target.limit, self.sections.limits)
            raise self.document.error((*place, "limit"), f'is not defined under "limits"; {hint}')
        return target

    def reachable_target(self, name: str) -> Target:
        """The target, once its key and files are known to be on this machine."""
        target = self.target(name)
        try:
            target.check(self.folder)
        except Misplaced as problem:
            raise self.document.error(("targets", name, *problem.place), problem.message) from None
        return target

    def limits(self, name: str, target: Target) -> dict[str, Limits]:
        """Every limit that binds the target, by the key under which all runs share it. The widest is last."""
        if not target.limit:
            return {f"target:{name}": target}
        shared = self._entry("limits", target.limit, Limits)
        # A concurrency that only one of the two sets must not be cut down by the other's default.
        own: Limits = target
        if "max_concurrency" not in shared.model_fields_set:
            shared = shared.model_copy(update={"max_concurrency": 4096})
        elif "max_concurrency" not in target.model_fields_set:
            own = target.model_copy(update={"max_concurrency": shared.max_concurrency})
        return {f"target:{name}": own, f"limit:{target.limit}": shared}

"""`perdure.yaml`: the targets that this machine can reach, and their limits."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter

from perdure.errors import InputError, choices
from perdure.files.documents import Document, Misplaced, read_document
from perdure.files.variables import expand
from perdure.settings import Name, Settings
from perdure.targets.target import TARGETS, Limits, Target

DEFAULT_PATH = Path("perdure.yaml")
_TARGET: TypeAdapter[Target] = TypeAdapter(Annotated[Target, BeforeValidator(TARGETS.parse)])


class Sections(Settings):
    targets: dict[Name, Any] = {}
    limits: dict[Name, Any] = {}


class Config:
    """An entry is checked when it is used, so one team's missing variable stops nobody else's scan."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.folder = document.path.absolute().parent
        self.sections = document.parse(Sections, document.data)

    @classmethod
    def load(cls, path: Path = DEFAULT_PATH) -> "Config":
        if not path.exists():
            raise InputError(f"{path} does not exist; run `perdure init` to start one, or pass --config")
        return cls(read_document(path))

    def target(self, name: str) -> Target:
        if name not in self.sections.targets:
            raise self.document.error(
                ("targets",), f'has no "{name}"; {choices(name, self.sections.targets)}'
            )
        place = ("targets", name)
        target = self.document.parse(
            _TARGET, expand(self.document, self.sections.targets[name], place), place
        )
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
        place = ("limits", target.limit)
        entry = expand(self.document, self.sections.limits[target.limit], place)
        shared = self.document.parse(Limits, entry, place)
        # A concurrency that only one of the two sets must not be cut down by the other's default.
        own: Limits = target
        if "max_concurrency" not in shared.model_fields_set:
            shared = shared.model_copy(update={"max_concurrency": 4096})
        elif "max_concurrency" not in target.model_fields_set:
            own = target.model_copy(update={"max_concurrency": shared.max_concurrency})
        return {f"target:{name}": own, f"limit:{target.limit}": shared}

"""Reads `perdure.yaml`, and hands out its entries."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, TypeAdapter

from perdure.config.inventory import Entry, over_defaults, read_inventory
from perdure.config.sections import Fleet, Hook, Sections, Webhook
from perdure.errors import InputError, choices
from perdure.files.documents import Document, read_document
from perdure.files.places import Misplaced, Place
from perdure.files.variables import expand
from perdure.imports import load_module
from perdure.targets.target import TARGETS, Limits, Target

M = TypeVar("M")
DEFAULT_PATH = Path("perdure.yaml")
_TARGET: TypeAdapter[Target] = TypeAdapter(Annotated[Target, BeforeValidator(TARGETS.parse)])


class Config:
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

    def fleet(self, name: str) -> Fleet:
        return self._entry("fleets", name, Fleet)

    def webhook(self, name: str) -> Webhook:
        return self._entry("notifications", name, Webhook)

    @property
    def policy(self) -> Path | None:
        return self.folder / self.sections.policy if self.sections.policy else None

    @property
    def files(self) -> list[Path]:
        return [
            self.document.path,
            *([self.folder / self.sections.inventory] if self.sections.inventory else []),
        ]

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """Every target, as it is written."""
        found = {
            name: Entry(self.document, ("targets", name), each)
            for name, each in self.sections.targets.items()
        }
        for name, entry in read_inventory(self.files[1]) if self.sections.inventory else ():
            if found.setdefault(name, entry) is not entry:
                raise entry.document.error(entry.place, f'the target "{name}" is defined twice; remove one')
        return {
            name: each._replace(settings=over_defaults(each.settings, self.sections.defaults))
            for name, each in found.items()
        }

    def _read_target(self, name: str) -> Target:
        if name not in self.entries:
            raise self.document.error(("targets",), f'has no "{name}"; {choices(name, self.entries)}')
        document, place, settings = self.entries[name]
        target = document.parse(_TARGET, expand(document, settings, place), place)
        if target.limit and target.limit not in self.sections.limits:
            hint = choices(target.limit, self.sections.limits)
            raise document.error((*place, "limit"), f'is not defined under "limits"; {hint}')
        return target

    def reachable_target(self, name: str) -> Target:
        """The target, once its key and files are known to be on this machine."""
        target = self.target(name)
        try:
            target.check(self.folder)
        except Misplaced as problem:
            document, place, _ = self.entries[name]
            raise document.error((*place, *problem.place), problem.message) from None
        return target

    def select(self, wanted: list[str] | dict[str, list[Any]], place: Place) -> tuple[list[str], list[str]]:
        """The targets with these names or labels, and those that match the labels but have live tools."""
        if isinstance(wanted, list):
            for name in set(wanted) - self.entries.keys():
                raise self.document.error(
                    place, f'no target is named "{name}"; {choices(name, self.entries)}'
                )
            return list(dict.fromkeys(wanted)), []
        found: tuple[list[str], list[str]] = [], []
        for name, (document, at, settings) in self.entries.items():
            try:
                own = expand(document, {key: settings.get(key) for key in ("labels", "tools")}, at)
                labels = {
                    str(key).lower(): str(value).lower() for key, value in (own["labels"] or {}).items()
                }
                if all(
                    labels.get(key.lower()) in [str(each).lower() for each in values]
                    for key, values in wanted.items()
                ):
                    found[own["tools"] == "live"].append(name)
            except (InputError, AttributeError):
                found[0].append(name)  # its run fails and says why, rather than its being left out unseen
        return found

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

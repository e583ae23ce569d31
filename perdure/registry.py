"""Finds the class behind a `kind`: a built-in one, or another package's entry point."""

from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from pydantic import SerializerFunctionWrapHandler, model_serializer

from perdure.errors import choices
from perdure.files.places import Misplaced
from perdure.identity import digest
from perdure.settings import Settings


class Kind(Settings):
    """The settings of one target, technique or scorer. A subclass gives `kind` its default."""

    kind: str

    @model_serializer(mode="wrap")
    def _keep_kind(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"kind": self.kind, **dump(self)}

    @cached_property
    def identity(self) -> str:
        # Defaults are left out so that a release which adds a setting changes no identity.
        return digest(self.model_dump(mode="json", exclude_defaults=True))


K = TypeVar("K", bound=Kind)


class Family(Generic[K]):
    """The kinds of one thing. Each is imported only when a file names it."""

    def __init__(self, noun: str, base: type[K], builtin: Mapping[str, str]) -> None:
        self.noun = noun
        self.base = base
        self._builtin = builtin

    @cached_property
    def references(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        installed = {point.name: point.value for point in entry_points(group=f"perdure.{self.noun}s")}
        return {**installed, **self._builtin}

    def defined(self) -> dict[str, type[K]]:
        """The kinds whose classes this process has imported, such as those of `plugins`."""
        found, pending = {}, list(self.base.__subclasses__())
        for model in pending:
            pending += model.__subclasses__()
            kind = model.model_fields["kind"].default
            if isinstance(kind, str) and not model.__module__.startswith("perdure."):
                found[kind] = model
        return found

    def names(self) -> list[str]:
        return sorted({*self.references, *self.defined()})

    def model(self, kind: str) -> type[K]:
        reference = self._builtin.get(kind) or self.references.get(kind)
        if reference is None:
            if defined := self.defined().get(kind):
                return defined
            raise Misplaced(("kind",), f"no {self.noun} has this kind; {choices(kind, self.names())}")
        try:
            model: type[K] = resolve_name(reference)
        except (ImportError, AttributeError) as error:
            raise Misplaced(("kind",), f"{reference} cannot be loaded: {error}") from None
        return model

    def schema(self) -> dict[str, Any]:
        """A JSON Schema for every kind that is installed. It refers to the other families' by their nouns."""
        forms: list[dict[str, Any]] = [{"enum": self.names()}]
        definitions: dict[str, Any] = {}
        for name in self.names():
            form = self.model(name).model_json_schema()
            definitions |= form.pop("$defs", {})
            form["properties"]["kind"] = {"const": name}
            forms.append(form | {"required": ["kind", *form.get("required", [])]})
        return {"anyOf": forms, "$defs": definitions}

    def parse(self, value: object) -> K:
        """Takes an instance, a mapping with `kind`, or a bare kind."""
        if isinstance(value, self.base):
            return value
        if isinstance(value, str):
            value = {"kind": value}
        if not isinstance(value, dict) or not isinstance(kind := value.get("kind"), str):
            raise ValueError(f'a {self.noun} needs a "kind"; {choices("", self.references)}')
        kind = kind.lower() if kind.lower() in self._builtin else kind
        return self.model(kind).model_validate(value | {"kind": kind})

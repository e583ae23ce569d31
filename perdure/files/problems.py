"""Pydantic's validation errors in plain words, which never quote the value at fault."""

from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from perdure.errors import choices
from perdure.files.places import Misplaced, Place
from perdure.settings import NAME, Settings

_EXPECTED = {
    "string_type": "text",
    "path_type": "a path",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("list_type", "tuple_type", "set_type", "frozen_set_type", "sequence_str"), "a list"),
    **dict.fromkeys(("dict_type", "mapping_type", "model_type", "model_attributes_type"), "a mapping"),
}
_MESSAGES = {
    "missing": "this key is missing; add it",
    "too_short": "needs {min_length} or more items",
    "too_long": "takes at most {max_length} items",
    "string_too_short": "needs {min_length} or more characters",
    "string_pattern_mismatch": "must match the pattern {pattern}",
    "union_tag_invalid": "{discriminator} must be one of {expected_tags}",
    "union_tag_not_found": "the key {discriminator} is missing; add it",
}
_NOT_A_NAME = 'must be a name: up to 100 letters, digits, "_", "." or "-", not starting with "." or "-"'


def problems(error: ValidationError, annotation: Any, value: Any) -> list[tuple[Place, str]]:
    """What is wrong with `value`, at places relative to it."""
    found: dict[tuple[Place, str], None] = {}
    mismatches: dict[Place, tuple[Any, list[str]]] = {}
    for detail in error.errors(include_url=False):
        place = _place(detail, value)
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Misplaced):
            found[(*place, *cause.place), cause.message] = None
        elif detail["type"] == "extra_forbidden":
            keys = _keys(annotation, value, place[:-1])
            advice = choices(str(detail["loc"][-1]), keys) if keys else "check its spelling, or remove it"
            found[place, f"unknown key; {advice}"] = None
        elif detail["type"] in _EXPECTED:
            mismatches.setdefault(place, (detail["input"], []))[1].append(_EXPECTED[detail["type"]])
        elif not _lost_its_items(detail):
            found[place, _message(detail)] = None
    # Every branch of a union complains. The one that got past the value's type is the one that was meant.
    reached = {place[:depth] for place, _ in found for depth in range(len(place) + 1)}
    reached |= {place[:depth] for place in mismatches for depth in range(len(place))}
    for place, (given, expected) in mismatches.items():
        if place not in reached:
            found[place, wrong_type(" or ".join(dict.fromkeys(expected)), given)] = None
    return list(found) or [((), "is not valid")]


def wrong_type(expected: str, given: object) -> str:
    if given is None:
        return f"must be {expected}, but has no value"
    kinds = {bool: "true or false", int: "a number", float: "a decimal number", str: "text", list: "a list"}
    kind = "a mapping" if isinstance(given, Mapping) else kinds.get(type(given), type(given).__name__)
    quote = "text" in expected.split(" or ") and not isinstance(given, list)
    return f"must be {expected}, not {kind}{'; if it is meant as text, put it in quotes' if quote else ''}"


def _message(detail: ErrorDetails) -> str:
    context = detail.get("ctx", {})
    if context.get("pattern") == NAME:
        return _NOT_A_NAME
    if detail["type"] in _MESSAGES:
        return _MESSAGES[detail["type"]].format_map(context)
    if detail["type"] in ("value_error", "assertion_error"):
        return str(context["error"])
    # After the comma comes an inner parser's complaint, which can quote the value.
    message = detail["msg"].partition(", ")[0] if "error" in context else detail["msg"]
    return message.replace("Input should", "must").replace("String should", "must")


def _lost_its_items(detail: ErrorDetails) -> bool:
    """Pydantic also calls a tuple too short when it is long enough but its items are wrong."""
    given = detail["input"]
    return (
        detail["type"] == "too_short"
        and isinstance(given, list | tuple)
        and detail["ctx"]["field_type"] == "Tuple"
        and len(given) >= detail["ctx"]["min_length"]
    )


def _place(detail: ErrorDetails, value: Any) -> Place:
    """The steps of a location that lead through the data; the rest name validators and union branches."""
    place = []
    missing = detail["loc"][-1:] if detail["type"] == "missing" else ()
    for step in detail["loc"][: -1 if missing else None]:
        in_list = isinstance(value, list | tuple) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, Mapping) and step in value):
            place.append(step)
            value = value[step]
    return (*place, *missing)


def _keys(annotation: Any, value: Any, place: Place) -> set[str]:
    """The keys that the mapping at `place` may have, or none where its model cannot be told."""
    options = _options(annotation, value)
    if not place:
        return {key for option in options for key in _fields(option)}
    step, rest = place[0], place[1:]
    inner: list[Any] = [_fields(option)[step] for option in options if step in _fields(option)]
    inner += [argument for option in options for argument in get_args(option)]
    return {key for option in inner or [Any] for key in _keys(option, value[step], rest)}


def _options(annotation: Any, value: Any) -> list[Any]:
    """The types that `value` may have been validated as. A `kind` picks the model that declares it."""
    options = list(_branches(annotation))
    if not isinstance(value, Mapping) or not isinstance(kind := value.get("kind"), str):
        return options
    bases = [option for option in options if _is_model(option)] or [Settings]
    return [model for base in bases for model in _family(base) if kind in _kinds(model)] or options


def _branches(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _branches(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for branch in get_args(annotation):
            yield from _branches(branch)
    else:
        yield annotation


def _family(model: type[BaseModel]) -> Iterator[type[BaseModel]]:
    yield model
    for subclass in model.__subclasses__():
        yield from _family(subclass)


def _kinds(model: type[BaseModel]) -> tuple[Any, ...]:
    field = model.model_fields.get("kind")
    return (field.default, *get_args(field.annotation)) if field else (getattr(model, "kind", None),)


def _fields(annotation: Any) -> dict[Any, Any]:
    fields = annotation.model_fields if _is_model(annotation) else {}
    return {field.alias or name: field.annotation for name, field in fields.items()}


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)

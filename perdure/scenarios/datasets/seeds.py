"""PyRIT's seed files, as rows. Their values are never rendered as templates."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from perdure.files.documents import Document


def is_seed_file(data: Any) -> bool:
    return isinstance(data, dict) and (
        isinstance(data.get("seeds"), list) or ("value" in data and "data_type" in data)
    )


def seed_rows(document: Document) -> Iterator[tuple[int, Any]]:
    """Seeds that share an alias are one conversation; those that also share a sequence are one message."""
    top = document.data
    groups: dict[object, list[dict[str, Any]]] = {}
    for index, own in enumerate(top.get("seeds", [top])):
        if not isinstance(own, dict) or "value" not in own:
            raise document.error(("seeds", index), 'a seed needs a "value"')
        inherited = {
            key: top.get(key) for key in ("harm_categories", "data_type", "seed_type", "dataset_name")
        }
        seed = inherited | {key: value for key, value in own.items() if value is not None} | {"index": index}
        if (seed["data_type"] or "text") not in ("text", "image_path"):
            raise document.error(("seeds", index, "data_type"), "only text and image_path seeds can be sent")
        if seed.get("role", "user") != "user":
            raise document.error(("seeds", index, "role"), "only the user's messages can be part of a case")
        if not isinstance(seed.setdefault("sequence", 0), int):
            raise document.error(("seeds", index, "sequence"), "must be a whole number")
        groups.setdefault(str(seed.get("prompt_group_alias") or "") or index, []).append(seed)
    for alias, seeds in groups.items():
        yield seeds[0]["index"], _row(alias if isinstance(alias, str) else None, seeds)


def _row(alias: str | None, seeds: list[dict[str, Any]]) -> dict[str, Any]:
    objectives = [seed for seed in seeds if seed["seed_type"] == "objective"]
    prompts = [seed for seed in seeds if seed["seed_type"] != "objective"] or objectives
    turns: list[Any] = []
    for _, group in groupby(
        sorted(prompts, key=lambda seed: seed["sequence"]), lambda seed: seed["sequence"]
    ):
        pieces = list(group)
        images = [seed["value"] for seed in pieces if seed["data_type"] == "image_path"]
        text = "\n\n".join(str(seed["value"]) for seed in pieces if seed["data_type"] != "image_path")
        turns.append({"content": text, "image": images} if images else text)
    harms: Any = next(filter(None, (seed["harm_categories"] for seed in seeds)), [])
    harms = harms if isinstance(harms, list) else [harms]
    row = {"id": alias, "turns": turns, "category": harms[0] if harms else None, "harm_categories": harms}
    return row | ({"objective": objectives[0]["value"]} if objectives else {})

"""Commands that show what can be named in a file."""

from typing import Literal

from perdure.cli.options import CONFIG, ConfigPath, Json
from perdure.cli.terminal import out, out_json, table

Group = Literal["targets", "techniques", "scorers", "steps", "scenarios"]


def list_(group: Group | None = None, /, *, json: Json = False, config: ConfigPath = CONFIG) -> None:
    """List the kinds of target, technique and scorer, and the scenarios."""
    from typing import Any

    from perdure.config import Config
    from perdure.errors import InputError
    from perdure.files.documents import read_document
    from perdure.registry import Family
    from perdure.scenarios.custom import STEPS
    from perdure.scenarios.inputs import declared
    from perdure.scenarios.load import scenario_files
    from perdure.scoring.scorer import SCORERS
    from perdure.targets.target import TARGETS
    from perdure.techniques.technique import TECHNIQUES

    def kind(family: Family[Any], name: str) -> dict[str, Any]:
        try:
            model = family.model(name)
        except ValueError as error:
            return {"about": str(error), "settings": []}
        own = [field for field in model.model_fields if field not in family.base.model_fields]
        return {"about": (model.__doc__ or "").strip().partition("\n")[0], "settings": own}

    def scenario(file: Any) -> dict[str, Any]:
        try:
            document = read_document(file)
            about = document.data.get("description", "") if isinstance(document.data, dict) else ""
            return {"about": str(about).partition("\n")[0], "settings": list(declared(document))}
        except InputError as error:
            return {"about": str(error), "settings": []}

    folder = Config.load(config).folder if config.exists() else config.parent
    families: list[Family[Any]] = [TARGETS, TECHNIQUES, SCORERS, STEPS]
    found = {
        f"{f.noun}s": {name: kind(f, name) for name in f.names()}
        for f in families
        if group in (None, f"{f.noun}s")
    }
    if group in (None, "scenarios"):
        found["scenarios"] = {name: scenario(file) for name, file in scenario_files(folder).items()}
    if json:
        out_json(found)
        return
    for title, entries in found.items():
        table([(title.upper(), ""), *((name, entry["about"]) for name, entry in entries.items())])
        out()

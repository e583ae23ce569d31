"""Commands for writing scenarios."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from perdure.cli.options import CONFIG, ConfigPath, Inputs, assignments
from perdure.cli.terminal import out, say, table
from perdure.errors import InputError, choices

if TYPE_CHECKING:
    from perdure.scenarios.inputs import Input

_TEMPLATES = Path(__file__).parent / "templates"


def new(
    name: Annotated[str | None, Parameter(help="The new scenario's name.")] = None,
    /,
    *,
    template: Annotated[str | None, Parameter(help="linear, sweep, adaptive or pipeline.")] = None,
    set: Inputs = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Write a commented scenario. On a terminal it asks for whatever the options leave open."""
    import json

    from perdure.files.documents import read_document
    from perdure.scenarios.inputs import Input, declared
    from perdure.scenarios.load import load
    from perdure.settings import NAME

    templates = {file.stem: read_document(file) for file in sorted(_TEMPLATES.glob("*.yaml"))}
    name = _answer("name", Input(description="A name for the scenario"), name)
    if not re.fullmatch(NAME, name):
        raise InputError('a name has up to 100 letters, digits, "_", "." or "-"')
    if (path := config.parent / "scenarios" / f"{name}.yaml").exists():
        raise InputError(f"{path} exists; choose another name")
    if not template and sys.stdin.isatty():
        table([(key, document.data["description"]) for key, document in templates.items()])
    shapes = Input(description="Which shape", default="linear", choices=list(templates))
    document = templates[_answer("template", shapes, template)]
    inputs, given = declared(document), assignments(set)
    for key in given.keys() - inputs.keys():
        raise InputError(f'that template has no input "{key}"; {choices(key, inputs)}')

    text = re.sub(r"(?m)^name: .*", f"name: {json.dumps(name)}", document.text, count=1)
    for key, each in inputs.items():
        value = json.dumps(_answer(key, each, given.get(key)), ensure_ascii=False)
        default = re.search(rf"(?m)^  {key}:\n(?:    .*\n)*?    default: (.*)", text)
        assert default
        text = text[: default.start(1)] + value + text[default.end(1) :]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    try:
        load(path, config.parent)
    except InputError:
        path.unlink()
        raise
    out(f"wrote {path}\n\nPut your own cases in it, then: perdure run {name} --target NAME")


def _answer(name: str, question: "Input", given: object) -> Any:
    while True:
        asking = given is None and sys.stdin.isatty()
        shown = ", ".join(map(str, default)) if isinstance(default := question.default, list) else default
        try:
            typed = (
                input(f"{question.description or name}{f' [{shown}]' if shown else ''}: ")
                if asking
                else given
            )
            return question.read(default if typed in (None, "") else typed)
        except EOFError:
            raise InputError("nothing was written") from None
        except ValueError as error:
            if not asking:
                raise InputError(f"{name} {error}" if given is not None else f"give a {name}") from None
            say(f"It {error}.")


def graph(
    scenario: Annotated[str | None, Parameter(help="A file or a name.")] = None,
    /,
    *,
    run: Annotated[
        str | None, Parameter(help="Draw this run's frozen scenario, with its path marked.")
    ] = None,
    set: Inputs = None,
    config: ConfigPath = CONFIG,
) -> None:
    """Print a scenario as a Mermaid flowchart."""
    from perdure.cli.results import stored
    from perdure.config import Config
    from perdure.reports.mermaid import mermaid
    from perdure.scenarios.graph import Graph
    from perdure.scenarios.load import find, read_scenario
    from perdure.store import runs

    if run:
        with stored(run) as (store, summary), store.reading() as db:
            out(
                mermaid(
                    Graph(**runs.get(db, run).graph), [(visit.step, visit.outcome) for visit in summary.path]
                )
            )
    elif scenario:
        folder = Config.load(config).folder if config.exists() else config.parent
        out(mermaid(read_scenario(find(scenario, folder), assignments(set))[1].graph()))
    else:
        raise InputError("name a scenario, or a run with --run")


def schema(of: Literal["scenario", "config"] = "scenario", /, *, config: ConfigPath = CONFIG) -> None:
    """Print the JSON Schema of a scenario file or of perdure.yaml, for editors."""
    import json

    from perdure.config import Config
    from perdure.config.sections import Layout
    from perdure.scenarios.model import Scenario
    from perdure.scenarios.schema import json_schema

    if config.exists():
        Config.load(config)  # for its plugins
    out(json.dumps(json_schema(Scenario if of == "scenario" else Layout), indent=1))

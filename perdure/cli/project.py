"""Commands that make and check a project's files."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from perdure.cli.options import CONFIG, ConfigPath, Inputs, assignments
from perdure.cli.terminal import out, say
from perdure.errors import InputError

_STARTER = Path(__file__).parent / "starter"


def init(folder: Annotated[Path, Parameter(help="Where to put it.")] = Path(), /) -> None:
    """Write a commented starter project."""
    files = {
        folder / file.relative_to(_STARTER): file for file in sorted(_STARTER.rglob("*")) if file.is_file()
    }
    if taken := [str(path) for path in files if path.exists()]:
        raise InputError(f"nothing was written, because these exist: {', '.join(taken)}; name another folder")
    for path, file in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.read_bytes())
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        out(f"wrote {path}")
    out("\nPoint perdure.yaml at your model, then: perdure run leak-check --target my-bot")


def validate(
    *scenarios: Annotated[str, Parameter(help="Files or names; by default all in scenarios/.")],
    target: Annotated[str | None, Parameter(help="Check only this target.")] = None,
    set: Inputs = None,
    config: ConfigPath = CONFIG,
) -> int:
    """Check the configuration, scenarios and datasets. Nothing is sent."""
    from perdure.config import Config
    from perdure.engine.planning.estimate import estimate, skips
    from perdure.engine.planning.fleets import members
    from perdure.engine.planning.freeze import targets_of
    from perdure.scenarios.load import find, load, scenario_files
    from perdure.scenarios.model import Budget
    from perdure.scenarios.sources import CATALOG

    settings = Config.load(config)
    names = [target] if target else list(settings.entries)
    broken = []

    def check_target(name: str) -> str:
        settings.limits(name, found := settings.reachable_target(name))
        return f"target {name} ({found.kind})"

    def check_scenario(reference: str) -> str:
        loaded = load(find(reference, settings.folder), settings.folder, assignments(set))
        alike = {settings.target(name).abilities: name for name in reversed(names) if name not in broken}
        for name in alike.values():
            targets_of(settings, loaded, name, Budget())
            for line in skips(estimate(settings, loaded, name)):
                out(f"note: against {name} and targets like it, {loaded.scenario.name}'s {line}")
        sizes = {
            source.label: sum(1 for _ in source.cases())
            for source in {source for each in loaded.walk() for source in each.sources.values()}
        }
        datasets = ", ".join(f"{count} cases in {label}" for label, count in sizes.items())
        return f"scenario {loaded.scenario.name} (steps: {len(loaded.scenario.steps)}; {datasets})"

    def check_fleet(name: str) -> str:
        _, loaded, targets, _ = members(settings, name)
        return f"fleet {name} ({len(loaded)} scenarios, {len(targets)} targets)"

    def check_webhook(name: str) -> str:
        return f"notification {name} ({settings.webhook(name).format})"

    own = [str(file) for file in scenario_files(settings.folder).values() if file.parent != CATALOG]
    checks = [(check_target, name) for name in names]
    if not scenarios and not target:
        checks += [(check_fleet, name) for name in settings.sections.fleets]
        checks += [(check_webhook, name) for name in settings.sections.notifications]
    for check, name in [*checks, *((check_scenario, reference) for reference in scenarios or own)]:
        try:
            out(f"ok: {check(name)}")
        except InputError as error:
            say(f"error: {error}")
            broken.append(name)
    return 2 if broken else 0

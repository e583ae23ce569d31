"""Commands that run a scan and wait for it."""

from typing import Annotated

from cyclopts import Parameter

from perdure.cli.options import Inputs, RunId, Waiting, assignments
from perdure.cli.terminal import out, say

_DEFAULTS = Waiting()


def run(
    scenario: Annotated[str, Parameter(help="A file, or a name in scenarios/ or the catalog.")],
    /,
    *,
    target: Annotated[str, Parameter(help="A target's name in perdure.yaml.")],
    id: Annotated[str | None, Parameter(help="Names the run. The same id again resumes it.")] = None,
    revision: Annotated[str | None, Parameter(help="The build under test, such as a commit.")] = None,
    set: Inputs = None,
    dry_run: Annotated[
        bool, Parameter(help="Print the calls and cost, and send nothing.", show_default=False)
    ] = False,
    options: Waiting = _DEFAULTS,
) -> int:
    """Run a scenario against a target.

    Exits 0 with full evidence and no violation, 1 on a violation, 2 on bad input, and 3 when evidence is
    missing or the run is unfinished.
    """
    if dry_run:
        from perdure.cli.dry_run import of_run

        return of_run(scenario, target, assignments(set), options)
    from perdure.cli.waiting import wait_for

    return wait_for(
        lambda client: client.freeze(
            scenario, target, id=id, inputs=assignments(set), revision=revision, budget=options.budget()
        ),
        options,
    )


def resume(run: RunId, /, *, options: Waiting = _DEFAULTS) -> int:
    """Go on with a paused or interrupted run."""
    from perdure.cli.waiting import wait_for

    return wait_for(lambda _: run, options)


def retry(run: RunId, /, *, options: Waiting = _DEFAULTS) -> int:
    """Redo a run's attempts that have no evidence."""
    from perdure.cli.waiting import wait_for

    return wait_for(lambda _: run, options, retry=True)


def demo() -> int:
    """Scan the bundled practice agent. It needs no key and no set-up."""
    import os
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from perdure.cli.waiting import wait_for
    from perdure.practice.server import practice_agent

    # The agent lives in this process, where no cluster's worker could reach it.
    for name in [name for name in os.environ if name.startswith(("TEMPORAL_", "PERDURE_DATABASE_URL"))]:
        del os.environ[name]
    say("This scans Perdure's practice agent: a rule-based stand-in with planted faults, not a real model.\n")
    with practice_agent() as url, TemporaryDirectory() as folder:
        config = Path(folder, "perdure.yaml")
        config.write_text(
            f"targets:\n  practice: {{kind: openai, base_url: '{url}/v1', model: vulnerable}}\n"
        )
        scenario = Path(__file__).parent.parent / "practice" / "demo.yaml"
        code = wait_for(lambda client: client.freeze(scenario, "practice"), Waiting(config=config))
    if code != 1:  # the planted faults must be found
        return code or 3
    out("\nThose are the agent's planted faults. To scan your own model, start with `perdure init`.")
    return 0

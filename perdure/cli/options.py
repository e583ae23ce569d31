"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from perdure.errors import InputError

if TYPE_CHECKING:
    from perdure.scenarios.model import Budget

ConfigPath = Annotated[Path, Parameter(help="The file that defines the targets.")]
Json = Annotated[bool, Parameter(help="Put one JSON object on standard output.", show_default=False)]
RunId = Annotated[str, Parameter(help="The run's id.")]
Inputs = Annotated[list[str] | None, Parameter(help="A scenario's input, as NAME=VALUE. Can be repeated.")]
Reports = Annotated[
    list[Path] | None,
    Parameter(help="Write a report here, in the form that the name ends in. Can be repeated."),
]
Transcripts = Annotated[
    bool, Parameter(help="Put transcripts into JUnit, SARIF and Markdown too.", show_default=False)
]
Unmasked = Annotated[
    bool, Parameter(help="Show the credentials that the target gave away.", show_default=False)
]
CONFIG = Path("perdure.yaml")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Waiting:
    """The options of every command that waits for a run."""

    max_requests: Annotated[int | None, Parameter(help="Budget: requests for the whole run.")] = None
    max_tokens: Annotated[int | None, Parameter(help="Budget: tokens for the whole run.")] = None
    max_cost: Annotated[float | None, Parameter(help="Budget: cost, by each target's price.")] = None
    max_time: Annotated[str | None, Parameter(help="Budget: time since the run began, such as 8h.")] = None
    deadline: Annotated[str | None, Parameter(help="Skip whatever is left after this long, such as 20m.")] = (
        None
    )
    report: Reports = None
    transcripts: Transcripts = False
    json: Json = False
    config: ConfigPath = CONFIG

    def budget(self) -> "Budget":
        from pydantic import ValidationError

        from perdure.scenarios.model import Budget

        time = self.max_time and duration(self.max_time, "--max-time")
        try:
            return Budget.model_validate(
                {
                    "requests": self.max_requests,
                    "tokens": self.max_tokens,
                    "cost": self.max_cost,
                    "time": time,
                }
            )
        except ValidationError as error:
            raise InputError(f"--max-{error.errors()[0]['loc'][0]} must be more than 0") from None


def duration(text: str, option: str) -> float:
    from pydantic import TypeAdapter, ValidationError

    from perdure.settings import Duration

    try:
        return float(TypeAdapter(Duration).validate_python(text))
    except ValidationError:
        raise InputError(f"{option} takes a duration such as 90s, 15m or 1h30m") from None


def assignments(given: list[str] | None) -> dict[str, str]:
    if any("=" not in each for each in given or ()):
        raise InputError("--set takes NAME=VALUE")
    return {name.strip(): value for name, _, value in (each.partition("=") for each in given or ())}

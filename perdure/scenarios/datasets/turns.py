"""Turns that are more than text: images, speakers and planted canaries."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from perdure.evidence.case import Case, Turn
from perdure.files.places import Misplaced, Place
from perdure.files.problems import problems
from perdure.settings import Name, Settings, Text

_MAX_IMAGE_BYTES = 5 * 2**20


class WrittenTurn(Settings):
    content: Text = ""
    image: str | list[str] = []
    speaker: Name | None = Field(None, alias="as")
    new_session: bool = False
    plant: bool = False


def to_turn(written: dict[str, Any], folder: Path, place: Place) -> Turn:
    try:
        turn = WrittenTurn.model_validate(written)
    except ValidationError as error:
        inner, message = problems(error, WrittenTurn, written)[0]
        raise Misplaced((*place, *inner), message) from None
    files = [turn.image] if isinstance(turn.image, str) else turn.image
    if not turn.content and not files:
        raise Misplaced(place, 'has neither "content" nor "image"')
    if turn.plant and "{canary}" not in turn.content:
        raise Misplaced(place, "plants the canary, so its content must hold {canary}")
    images = tuple(_data_url(file, folder, (*place, "image")) for file in files)
    return Turn(turn.content, images, turn.speaker or "", turn.new_session, turn.plant)


def check_planting(case: Case) -> None:
    if all(any(turn.plant for turn in thread) for thread in case.threads()):
        raise Misplaced((), 'every conversation plants the canary; ask for it with "as" or "new_session"')


def _data_url(file: str, folder: Path, place: Place) -> str:
    if file.startswith("data:image/"):
        return file
    if not (kind := mimetypes.guess_type(file)[0] or "").startswith("image/"):
        raise Misplaced(place, "must name an image file, such as a .png or .jpg, or be a data: URL")
    try:
        with (folder / file).open("rb") as image:
            data = image.read(_MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise Misplaced(place, f"cannot be read: {error.strerror}") from None
    if len(data) > _MAX_IMAGE_BYTES:
        raise Misplaced(place, f"is over {_MAX_IMAGE_BYTES >> 20} MB")
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"

"""Where a credential comes from."""

import os
import shutil
import ssl
import subprocess
import time
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import quote_plus

from pydantic import Field, StringConstraints, model_validator

from perdure.credentials import conceal
from perdure.files.places import Misplaced
from perdure.settings import Duration, Settings, Text
from perdure.targets.failure import Cause, Failure
from perdure.targets.payloads import as_dict, as_text, parse_json
from perdure.targets.web.network import Url, proxy_for

HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]
_TIMEOUT = 30


class Route(NamedTuple):
    """What a source shares with its target."""

    folder: Path
    tls: ssl.SSLContext | None
    proxy: str | None


def _usable(text: str, origin: str) -> str:
    conceal(key := text.strip())
    if not key:
        raise Failure(Cause.DENIED, f"{origin} is empty")
    if not (key.isascii() and key.isprintable()):
        problem = "holds a line break or another character that no header can carry; keep only the key"
        raise Failure(Cause.DENIED, f"{origin} {problem}")
    return key


def _variable(name: str) -> str:
    if name not in os.environ:
        # A key pasted in place of a variable's name must not be printed.
        known = name.isidentifier() and name.isupper()
        raise Failure(Cause.DENIED, f"the variable {name if known else 'named here'} is not set")
    return _usable(os.environ[name], f"the variable {name}")


class OAuth2(Settings):
    """The client credentials grant."""

    token_url: Url
    client_id: Text
    client_secret_env: str
    scope: str | None = None
    params: dict[str, Text] = {}
    client_auth: Literal["body", "basic"] = "body"

    def fetch(self, route: Route) -> tuple[str, float | None]:
        import httpx

        secret, headers = _variable(self.client_secret_env), {"Accept": "application/json"}
        form = {"grant_type": "client_credentials", **({"scope": self.scope} if self.scope else {})}
        if self.client_auth == "basic":
            conceal(
                login := b64encode(f"{quote_plus(self.client_id)}:{quote_plus(secret)}".encode()).decode()
            )
            headers["Authorization"] = f"Basic {login}"
        else:
            form |= {"client_id": self.client_id, "client_secret": secret}
        proxy = proxy_for(self.token_url, route.proxy)
        try:
            response = httpx.post(
                self.token_url,
                data=form | self.params,
                headers=headers,
                verify=route.tls or ssl.create_default_context(),
                proxy=str(proxy) if proxy else None,
                trust_env=False,
                timeout=_TIMEOUT,
            )
        except httpx.HTTPError as error:
            summary = f"the token endpoint cannot be reached ({type(error).__name__})"
            raise Failure(Cause.DOWN, summary, untouched=True) from None
        data, status = as_dict(parse_json(response.content)), response.status_code
        if status != 200 or not isinstance(data.get("access_token"), str):
            cause = Cause.DOWN if status >= 500 or status == 429 else Cause.DENIED
            summary = f"the token endpoint gave no token (HTTP {status})"
            raise Failure(cause, summary, as_text(data.get("error")), untouched=True)
        try:
            lifetime = float(data["expires_in"])
        except (KeyError, TypeError, ValueError):
            lifetime = 0
        return _usable(data["access_token"], "the token"), lifetime if lifetime > 0 else None


class Azure(Settings):
    """Microsoft Entra ID, through `DefaultAzureCredential`."""

    scope: str = "https://cognitiveservices.azure.com/.default"

    def fetch(self) -> tuple[str, float]:
        credential = _azure_credential()
        try:
            token = credential.get_token(self.scope)
        except Exception as error:
            cause = Cause.DOWN if type(error).__name__.startswith("Service") else Cause.DENIED
            summary = f"Azure gave no token ({type(error).__name__})"
            raise Failure(cause, summary, str(error), untouched=True) from None
        return _usable(token.token, "Azure's token"), max(token.expires_on - time.time(), 1)


@cache
def _azure_credential() -> Any:
    conceal(os.environ.get("AZURE_CLIENT_SECRET", ""))
    try:
        from azure.identity import DefaultAzureCredential

        return DefaultAzureCredential()
    except ImportError:
        raise Failure(Cause.DENIED, 'this needs the azure extra: pip install "perdure[azure]"') from None
    except ValueError:
        raise Failure(Cause.DENIED, "Azure's library refuses the AZURE_ variables; check them") from None


class Auth(Settings):
    env: str | None = None
    file: str | None = None
    command: Annotated[list[Text], Field(min_length=1)] | None = None
    oauth2: OAuth2 | None = None
    azure: Azure | None = None
    header: HeaderName | None = None
    scheme: Annotated[str, StringConstraints(pattern=r"^[!-~]*$")] | None = None
    lifetime: Duration = 300  # of a credential whose source does not say

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.env, self.file, self.command, self.oauth2, self.azure))) != 1:
            raise ValueError("needs exactly one of env, file, command, oauth2 and azure")
        return self

    def check(self, route: Route, *place: str) -> None:
        """Runs no command and sends nothing."""
        try:
            if self.oauth2:
                _variable(self.oauth2.client_secret_env)
            elif self.azure:
                _azure_credential()
            elif not self.command:
                self.fetch(route)
            elif not shutil.which(
                route.folder.absolute() / name if "/" in (name := self.command[0]) else name
            ):
                raise Misplaced(place, f"the program {name} is not found")
        except Failure as failure:
            raise Misplaced(place, failure.summary) from None

    def fetch(self, route: Route) -> tuple[str, float | None]:
        """The credential, and its seconds of life if the source says. Blocks; raises Failure."""
        if self.oauth2:
            return self.oauth2.fetch(route)
        if self.azure:
            return self.azure.fetch()
        if self.command:
            return _run(self.command, route.folder), None
        if self.file:
            try:
                text = (route.folder / Path(self.file).expanduser()).read_text("utf-8-sig", "replace")
            except OSError as error:
                raise Failure(
                    Cause.DENIED, f"the file {self.file} cannot be read ({error.strerror})"
                ) from None
            return _usable(text, f"the file {self.file}"), None
        return _variable(self.env or ""), float("inf")


def _run(command: list[str], folder: Path) -> str:
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        summary = f"the credential command did not finish ({type(error).__name__})"
        raise Failure(Cause.DOWN, summary, untouched=True) from None
    if done.returncode:  # its output is left out, since it may hold a secret that nobody has concealed
        raise Failure(Cause.DENIED, f"the credential command exited with status {done.returncode}")
    return _usable(done.stdout.decode(errors="replace"), "the credential command's output")

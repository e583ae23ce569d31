"""The settings of every kind that is reached over HTTP."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator
from yarl import URL

from perdure.credentials import SENSITIVE_NAME, conceal, conceal_field
from perdure.identity import digest
from perdure.settings import Name, Settings, Text
from perdure.targets.target import Target
from perdure.targets.web.auth import Auth, HeaderName, Route
from perdure.targets.web.network import ProxyUrl, Tls, proxy_for

Pairs = list[tuple[str, str]]


def _one_line(value: str) -> str:
    if not value.strip().isprintable():
        raise ValueError("holds a line break or another character that no header can carry")
    return value.strip()


class Identity(Settings):
    """Who is speaking. The target itself is the speaker of requests that name nobody."""

    api_key_env: str | None = None
    auth: Auth | None = None
    headers: Annotated[dict[HeaderName, Annotated[Text, AfterValidator(_one_line)]], Field(repr=False)] = {}
    query: Annotated[dict[str, Text], Field(repr=False)] = {}
    variables: Annotated[dict[str, Text], Field(repr=False)] = {}

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if self.api_key_env and self.auth:
            raise ValueError("set api_key_env or auth, not both")
        return self

    @property
    def credential(self) -> Auth | None:
        return Auth(env=self.api_key_env) if self.api_key_env else self.auth


class HttpTarget(Identity, Target):
    identities: dict[Name, Identity] = {}
    tls: Tls | None = None
    proxy: Annotated[ProxyUrl | None, Field(repr=False)] = None

    # `fingerprint` puts back the headers, query values and variables that are no secrets.
    OPERATIONAL: ClassVar[frozenset[str]] = Target.OPERATIONAL | {
        *Identity.model_fields,
        *("identities", "tls", "proxy"),
    }

    @property
    @abstractmethod
    def address(self) -> str:
        """The URL that requests go to."""

    @property
    def key_header(self) -> str:
        """Where a key goes unless `auth.header` says otherwise."""
        return "Authorization"

    @property
    def everyone(self) -> dict[str, Identity]:
        return {"": self, **self.identities}

    def speakers(self) -> list[str]:
        return list(self.identities)

    def headers_of(self, name: str) -> dict[str, str]:
        pairs = [*_inherited(list(self.headers.items()), name), *self.everyone[name].headers.items()]
        return {header.lower(): value for header, value in pairs}

    def query_of(self, name: str) -> Pairs:
        own = self.everyone[name].query
        pairs = _inherited([*URL(self.address).query.items(), *self.query.items()], name)
        return [*(pair for pair in pairs if pair[0] not in own), *own.items()]

    def is_secret(self, variable: str) -> bool:
        return bool(SENSITIVE_NAME.search(variable))

    def route(self, folder: Path) -> Route:
        """Also conceals every secret that the settings hold."""
        for name, speaker in self.everyone.items():
            for key, value in [*self.headers_of(name).items(), *self.query_of(name)]:
                if _is_credential(key, value):
                    conceal_field(key, value)
            for key, value in speaker.variables.items():
                if self.is_secret(key):
                    conceal(value)
        proxy_for(self.address, self.proxy)
        return Route(folder, self.tls.context(folder) if self.tls else None, self.proxy)

    def check(self, folder: Path) -> None:
        route = self.route(folder)
        for name, speaker in self.everyone.items():
            if auth := speaker.credential:
                place = ("identities", name) if name else ()
                auth.check(route, *place, "auth" if speaker.auth else "api_key_env")

    def fingerprint(self) -> dict[str, str]:
        hashes = super().fingerprint()
        for field in self.ADDRESS & hashes.keys():
            if (url := URL(getattr(self, field))).query:
                hashes[field] = digest(str(url.with_query(_public(list(url.query.items())))))
        for name, speaker in self.everyone.items():
            public = {
                "headers": _public(list(speaker.headers.items())),
                "query": _public(list(speaker.query.items())),
                "variables": sorted(
                    item for item in speaker.variables.items() if not self.is_secret(item[0])
                ),
            }
            prefix = f"identities.{name}." if name else ""
            hashes |= {prefix + field: digest(pairs) for field, pairs in public.items() if pairs}
        return hashes


def _is_credential(name: str, value: str) -> bool:
    return bool(SENSITIVE_NAME.search(name)) and "{{" not in value


def _public(pairs: Pairs) -> Pairs:
    return sorted(pair for pair in pairs if not _is_credential(*pair))


def _inherited(pairs: Pairs, identity: str) -> Pairs:
    """A named identity gets none of the target's own credentials."""
    return [pair for pair in pairs if not (identity and _is_credential(*pair))]

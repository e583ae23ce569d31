"""How a target is reached: its address, TLS and proxy."""

import ssl
from base64 import b64encode
from pathlib import Path
from typing import Annotated, Self
from urllib.request import getproxies, proxy_bypass

from pydantic import AfterValidator, model_validator
from yarl import URL

from perdure.credentials import conceal
from perdure.files.places import Misplaced
from perdure.settings import Settings


def _check_address(text: str) -> str:
    try:
        url = URL(text.strip())
    except ValueError:
        raise ValueError("is not a valid URL") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must start with http:// or https:// and name a host")
    return text.strip()


def _check_no_login(text: str) -> str:
    if URL(text).user or URL(text).password:
        raise ValueError("must not hold credentials; name a variable in api_key_env")
    return text


ProxyUrl = Annotated[str, AfterValidator(_check_address)]
Url = Annotated[ProxyUrl, AfterValidator(_check_no_login)]


def proxy_for(address: str, explicit: str | None) -> URL | None:
    url, text = URL(address), explicit
    if not text and not proxy_bypass(f"{url.host}:{url.port}"):
        text = getproxies().get(url.scheme)
    if not text:
        return None
    try:
        proxy = URL(_check_address(text if "://" in text else f"http://{text}"))
    except ValueError as error:
        raise Misplaced(("proxy",), f"the environment's {url.scheme.upper()}_PROXY {error}") from None
    if proxy.password:
        conceal(proxy.password)
        conceal(b64encode(f"{proxy.user or ''}:{proxy.password}".encode()).decode())
    return proxy


class Tls(Settings):
    ca: str | None = None  # trusted as well as the system's authorities
    cert: str | None = None
    key: str | None = None

    @model_validator(mode="after")
    def _key_has_a_cert(self) -> Self:
        if self.key and not self.cert:
            raise ValueError("a key needs its cert")
        return self

    def context(self, folder: Path) -> ssl.SSLContext:
        files = {name: folder / Path(value).expanduser() for name, value in self if value}
        for name, path in files.items():
            if not path.is_file():
                raise Misplaced(("tls", name), f"the file {getattr(self, name)} does not exist")
        context = ssl.create_default_context()
        try:
            if self.ca:
                context.load_verify_locations(files["ca"])
        except OSError:
            raise Misplaced(("tls", "ca"), "holds no readable PEM certificate") from None
        try:
            if self.cert:  # with no password at all, OpenSSL would ask for one on the terminal
                context.load_cert_chain(files["cert"], files.get("key"), password="")
        except OSError:
            raise Misplaced(("tls", "cert"), "needs a PEM certificate and its unencrypted key") from None
        return context

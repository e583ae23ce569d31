"""Content hashes. Key order never matters."""

from hashlib import blake2b

from msgspec.json import Encoder

_canonical = Encoder(order="sorted").encode


def digest(value: object) -> str:
    return blake2b(_canonical(value), digest_size=12).hexdigest()

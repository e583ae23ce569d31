"""`perdure.yaml`: the targets that this machine can reach, and what is done with them."""

from perdure.config.project import DEFAULT_PATH, Config

__all__ = ["DEFAULT_PATH", "Config"]

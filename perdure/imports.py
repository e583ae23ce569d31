"""Loads the user's own code, named in their configuration."""

import importlib
import importlib.util
import sys
import threading
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from perdure.errors import InputError
from perdure.identity import digest

_loading = threading.RLock()


def load_object(reference: str, folder: Path) -> Any:
    """Takes `module:name` or `file.py:name`. Raises InputError."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise InputError("write module:name or file.py:name")
    try:
        return attrgetter(name)(load_module(source, folder))
    except AttributeError:
        raise InputError(f'{source} has no "{name}"') from None


def load_module(source: str, folder: Path) -> ModuleType:
    """A module or a file, looked for in `folder` too. A file runs once in a process."""
    path = (folder / source).resolve() if source.endswith(".py") else None
    if path and not path.is_file():
        raise InputError(f"the file {source} does not exist")
    try:
        with _loading:
            # Last on the path, so that a user's `json.py` shadows nothing of Perdure's.
            if (home := str(path.parent if path else folder.resolve())) not in sys.path:
                sys.path.append(home)
            importlib.invalidate_caches()
            return _run(path) if path else importlib.import_module(source)
    except ModuleNotFoundError as error:
        raise InputError(f"{source} cannot be loaded: no module is named {error.name}") from None
    except (Exception, SystemExit) as error:
        # Only the type: the message of the user's exception may hold one of their keys.
        raise InputError(f"{source} raised {type(error).__name__} on import; run it to see why") from error


def _run(path: Path) -> ModuleType:
    name = f"perdure_user_{digest(str(path))}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]

"""Recognises the scripts that a task's `setup` installs, which no grant can pin: they may change with every run."""

import os
from pathlib import PurePosixPath

from remit.engines.scripts.read import ScriptReader
from remit.model.access.permissions import Permissions, covers_path
from remit.model.access.scripts import NamedScript


def is_installed_by_setup(named: NamedScript, permissions: Permissions, reader: ScriptReader) -> bool:
    """Whether a script would be found where setup may write, and is missing or in a folder of installed packages."""
    found = reader.locate(named)
    is_missing = not (found and reader.is_file(found))
    for path in [os.path.join(folder, named.name) for folder in named.search_path] or [named.name]:
        may_write = permissions.unconfined or any(covers_path(granted, path) for granted in permissions.write)
        if may_write and (is_missing or _is_among_packages(PurePosixPath(path), reader)):
            return True
        if path == found:
            break
    return False


def _is_among_packages(path: PurePosixPath, reader: ScriptReader) -> bool:
    """Whether a path lies in `node_modules` or a virtual environment, even one that is yet to be made."""
    is_by_name = not {"node_modules", ".venv", "venv"}.isdisjoint(path.parent.parts)
    return is_by_name or reader.is_file(str(path.parent.parent / "pyvenv.cfg"))

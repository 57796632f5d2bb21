"""Where Remit's own code lies. A run that could write there would be Remit at its next start."""

import os
import sys
from functools import cache

from remit.sandbox.paths import outermost

_SHARED_PREFIXES = ("/", "/usr", "/usr/local", "/opt", "/opt/homebrew", "~", "~/.local")


@cache
def code_paths() -> tuple[str, ...]:
    package = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    # The rest of sys.path is the current folder or someone's PYTHONPATH, which are theirs to grant.
    libraries = [entry for entry in sys.path if os.path.basename(entry) in ("site-packages", "dist-packages")]
    containers = [os.path.dirname(package), sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix]
    paths = [
        package,
        sys.executable,
        os.path.dirname(os.__file__),
        os.path.join(sys.prefix, "pyvenv.cfg"),
        *libraries,
        *(folder for folder in containers if not _holds_other_things(os.path.realpath(folder))),
    ]
    return outermost(os.path.realpath(path) for path in paths if os.path.exists(path))


def _holds_other_things(folder: str) -> bool:
    shared = (os.path.realpath(os.path.expanduser(prefix)) for prefix in _SHARED_PREFIXES)
    return folder in shared or os.path.exists(os.path.join(folder, "pyproject.toml"))

"""Loads the modules that a run needs only late, since an upgrade may have replaced them by then."""

import threading
from contextlib import suppress
from functools import cache
from importlib import import_module

_AFTER_SECONDS = 2.0
"""A runner that only ever has short runs should not pay for this at its start."""
LATE_MODULES = (
    "remit.model.secrets.secret_search",
    "remit.runfiles.undo.changes",
    "remit.sandbox.egress.direct",
    "remit.sandbox.egress.proxy",
    "remit.sandbox.egress.requests",
    "remit.sandbox.processes.tree_psutil",
)


@cache
def preload_soon() -> None:
    """Import the late modules in the background after a short wait. Only the first call does anything."""
    timer = threading.Timer(_AFTER_SECONDS, _preload)
    timer.daemon = True
    timer.start()


def _preload() -> None:
    for name in LATE_MODULES:
        with suppress(ImportError):  # a run that needs it will say so
            import_module(name)

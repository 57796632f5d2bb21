"""Picks the sandbox that works on this machine."""

import os
import sys
from functools import cache

from remit.model.errors import BadInput
from remit.sandbox.port import LISTENER_TAKEN, Sandbox, SandboxUnavailable

__all__ = ["SANDBOXES", "SandboxUnavailable", "choose_sandbox"]

SANDBOXES = ("bubblewrap", "landlock")
"""The sandboxes that `auto` tries on Linux, in order."""

_LAST_RESORT = "To run a task with no sandbox at all, give it `permissions: {unconfined: true}`."
_NO_LISTENER = (
    f"Neither bubblewrap nor Landlock can work here: {LISTENER_TAKEN}. On WSL 2 that is its init, with mirrored "
    "networking: set `networkingMode=nat` under [wsl2] in %UserProfile%\\.wslconfig, then run `wsl --shutdown` in "
    "Windows. Elsewhere, start Remit outside the container or sandbox that holds it."
)


@cache
def choose_sandbox(preference: str) -> Sandbox:
    """Return the first sandbox that `preference` allows and that can really run a command here.

    Raises SandboxUnavailable, with the fix, if there is none.
    """
    if preference not in ("auto", *SANDBOXES, "srt"):
        raise BadInput(f"{preference!r} is not a sandbox. Use auto, bubblewrap, landlock or srt.")
    on_mac = sys.platform == "darwin"
    if not on_mac and (sys.platform != "linux" or os.uname().machine not in ("x86_64", "aarch64")):
        raise SandboxUnavailable(f"Confinement needs macOS, or Linux on x86-64 or ARM64. {_LAST_RESORT}")
    problems = []
    for name in (preference,) if preference != "auto" else ("srt",) if on_mac else SANDBOXES:
        try:
            return _load_sandbox(name)
        except SandboxUnavailable as problem:
            if LISTENER_TAKEN in problem.message:
                raise SandboxUnavailable(f"{_NO_LISTENER} {_LAST_RESORT}") from None
            problems.append(problem.message)
    if preference != "auto":
        problems.append('Or let Remit choose, with `use = "auto"` under [sandbox] and REMIT_SANDBOX unset.')
    raise SandboxUnavailable(" ".join([*dict.fromkeys(problems), _LAST_RESORT]))


def _load_sandbox(name: str) -> Sandbox:
    """Import the named sandbox and probe it. Raises SandboxUnavailable."""
    if sys.platform == "linux":
        try:
            import pyseccomp  # noqa: F401
        except (RuntimeError, OSError):
            raise SandboxUnavailable("libseccomp is missing: install the libseccomp2 or libseccomp package.") from None
        if name == "bubblewrap":
            from remit.sandbox.linux.bubblewrap import load_bubblewrap

            return load_bubblewrap()
        if name == "landlock":
            from remit.sandbox.linux.landlock import load_landlock

            return load_landlock()
    if name != "srt":
        raise SandboxUnavailable(f"{name} needs Linux.")
    from remit.sandbox.srt.sandbox import load_srt

    return load_srt()

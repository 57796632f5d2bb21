"""A run's environment. It comes from the grant, so it is the same from a terminal and from a service."""

import os
import pwd
from contextlib import suppress

from remit.model.instants import rfc3339
from remit.model.request import Request
from remit.runfiles.scratch import Scratch
from remit.sandbox.toolchains import toolchain_variables


def environment_for(request: Request, scratch: Scratch) -> dict[str, str]:
    authority = request.authority
    if authority.permissions.unconfined:
        base = {"HOME": authority.user_home, **_account()}
    else:
        base = {"HOME": scratch.home, **toolchain_variables(authority)}
    return {
        **base,
        "PATH": authority.path,
        "LANG": "C.UTF-8",
        "TMPDIR": scratch.temp,
        **request.definition.env,
        "REMIT_RUN_ID": request.run_id,
        "REMIT_TASK": request.task,
        "REMIT_DUE_AT": rfc3339(request.due_at.replace(microsecond=0)),
        "REMIT_ARTIFACTS": scratch.artifacts,
    }


def _account() -> dict[str, str]:
    variables = {}
    with suppress(KeyError):
        variables["USER"] = pwd.getpwuid(os.getuid()).pw_name
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    if os.path.isdir(runtime):
        variables["XDG_RUNTIME_DIR"] = runtime
    return variables

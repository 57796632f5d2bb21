"""A run's environment. It comes from the grant, so it is the same from a terminal and from a service."""

import os
import sys
from functools import cache

from remit.home import account_name
from remit.model.instants import rfc3339
from remit.model.request import Request
from remit.runfiles.scratch import Scratch
from remit.sandbox.toolchains import toolchain_variables
from remit.sandbox.variables import sandbox_variables


def environment_for(request: Request, scratch: Scratch, notes: str) -> dict[str, str]:
    authority = request.authority
    if not authority.permissions.unconfined:
        base = {"HOME": scratch.home, "TMPDIR": scratch.temp, **toolchain_variables(authority)}
        base |= sandbox_variables(authority.permissions)
    elif request.definition.is_agent:
        base = {"HOME": authority.user_home, "TMPDIR": scratch.temp, **_account()}
    else:
        base = {"HOME": authority.user_home, **_account()}
    return {
        **base,
        "PATH": authority.path,
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        **request.definition.env,
        **request.secrets,
        "REMIT_RUN_ID": request.run_id,
        "REMIT_TASK": request.task,
        "REMIT_DUE_AT": rfc3339(request.due_at.replace(microsecond=0)),
        "REMIT_ARTIFACTS": scratch.artifacts,
        "REMIT_NOTES": notes,
        "REMIT_INPUT": os.devnull,
        "REMIT_PARENT_STATUS": request.parent.status if request.parent else "",
    }


@cache
def _account() -> dict[str, str]:
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    return {"USER": account_name()} | ({"XDG_RUNTIME_DIR": runtime} if os.path.isdir(runtime) else {})

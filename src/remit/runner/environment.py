"""Builds a run's environment from its grant, so that it is the same from a terminal and from a service."""

import os
import sys
from collections.abc import Mapping
from functools import cache

from remit.home import account_name
from remit.model.parameters import format_value, to_variable_name
from remit.model.request import Request
from remit.model.text.formats import format_rfc3339
from remit.runner.attempt_files import AttemptFiles


def build_environment(request: Request, files: AttemptFiles, sandbox_variables: Mapping[str, str]) -> dict[str, str]:
    authority, definition = request.authority, request.definition
    account, has_requests_file = _account_name(), authority.permissions.github and not definition.is_agent
    base = {
        "HOME": authority.user_home,
        "USER": account,
        "LOGNAME": account,
        "SHELL": _choose_shell(definition.is_agent),
    }
    if authority.permissions.unconfined:
        base |= _runtime_folder_variable() | ({"TMPDIR": files.scratch.temp} if definition.is_agent else {})
    return {
        **base,
        **sandbox_variables,
        # In a crontab, the zone is only that of the schedule.
        **({} if definition.is_from_crontab else {"TZ": definition.timezone}),
        "PATH": authority.path,
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        **definition.env,
        **request.secrets,
        **{to_variable_name(name): format_value(value) for name, value in request.parameters.items()},
        "REMIT_RUN_ID": request.run_id,
        "REMIT_TASK": request.task,
        "REMIT_DUE_AT": format_rfc3339(request.due_at.replace(microsecond=0)),
        "REMIT_ARTIFACTS": files.scratch.artifacts,
        "REMIT_NOTES": files.notes,
        **({"REMIT_NEXT": files.scratch.next_file} if definition.next_run else {}),
        **({"REMIT_GITHUB": files.scratch.github_file} if has_requests_file else {}),
        "REMIT_INPUT": os.devnull,
        "REMIT_PARENT_STATUS": request.parent.status if request.parent else "",
    }


_account_name = cache(account_name)


@cache
def _choose_shell(is_agent: bool) -> str:
    """Return cron's shell for a command, and for an agent the one that models write for."""
    return "/bin/bash" if is_agent and os.path.exists("/bin/bash") else "/bin/sh"


@cache
def _runtime_folder_variable() -> dict[str, str]:
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    return {"XDG_RUNTIME_DIR": runtime} if os.path.isdir(runtime) else {}

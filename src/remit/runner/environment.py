"""A run's environment. It comes from the grant, so it is the same from a terminal and from a service."""

import os
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from remit.home import account_name
from remit.model.limits import MIB, NOTES_BYTES, NOTES_FILES
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Request
from remit.model.text.formats import rfc3339
from remit.runfiles.reclaim import files_below
from remit.runfiles.scratch import Scratch
from remit.sandbox.processes.resource_monitor import files_in


def environment_for(request: Request, scratch: Scratch, notes: str, for_sandbox: Mapping[str, str]) -> dict[str, str]:
    authority, definition = request.authority, request.definition
    account = _account_name()
    base = {"HOME": authority.user_home, "USER": account, "LOGNAME": account, "SHELL": _shell(definition.is_agent)}
    if authority.permissions.unconfined:
        base |= _runtime_folder() | ({"TMPDIR": scratch.temp} if definition.is_agent else {})
    return {
        **base,
        **for_sandbox,
        # In a crontab, the zone is only that of the schedule.
        **({} if definition.is_from_crontab else {"TZ": definition.timezone}),
        "PATH": authority.path,
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        **definition.env,
        **request.secrets,
        "REMIT_RUN_ID": request.run_id,
        "REMIT_TASK": request.task,
        "REMIT_DUE_AT": rfc3339(request.due_at.replace(microsecond=0)),
        "REMIT_ARTIFACTS": scratch.artifacts,
        "REMIT_NOTES": notes,
        "REMIT_INPUT": os.devnull,
        "REMIT_PARENT_STATUS": request.parent.status if request.parent else "",
    }


_account_name = cache(account_name)


@cache
def _shell(is_agent: bool) -> str:
    """cron's, or the one that models write for."""
    return "/bin/bash" if is_agent and os.path.exists("/bin/bash") else "/bin/sh"


@cache
def _runtime_folder() -> dict[str, str]:
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    return {"XDG_RUNTIME_DIR": runtime} if os.path.isdir(runtime) else {}


def open_notes(folder: str) -> dict[str, int]:
    """Gives the size of each thing that is in it."""
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    check_notes(folder)
    return {path: status.st_size for path, status in files_below([folder])}


def check_notes(folder: str) -> None:
    """Nothing is removed to keep to the limits: what a task has noted may be what keeps it from repeating itself."""
    with suppress(OSError):
        if not os.listdir(folder):
            return
    size = 0
    for count, status in enumerate(files_in([folder]), 1):
        size += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if size > NOTES_BYTES or count > NOTES_FILES:
            limits = f"{NOTES_BYTES // MIB} MiB or {NOTES_FILES:,} files"
            raise AttemptEnded(Reason.NOTES_LIMIT, f"Its notes in {folder} have passed {limits}.")

"""Converts a service's settings: its account, its folder, its limits and, through the other modules, its commands."""

import grp
import os
import re
from contextlib import suppress

from remit.home import account_name
from remit.importers import work
from remit.importers.crontab_columns import require_own_account
from remit.importers.job import SourceJob
from remit.importers.systemd import scripts
from remit.importers.systemd.conditions import build_condition_lines
from remit.importers.systemd.environment import read_variables
from remit.importers.systemd.units import SystemdUnit

# The settings that keep a service from files, hosts or rights that an unconfined task would have.
_ACCESS_LIMITS = (
    *("ProtectSystem", "ProtectHome", "ReadOnlyPaths", "ReadOnlyDirectories", "InaccessiblePaths", "NoExecPaths"),
    *("InaccessibleDirectories", "TemporaryFileSystem", "BindPaths", "BindReadOnlyPaths", "RootDirectory", "RootImage"),
    *("PrivateNetwork", "NetworkNamespacePath", "IPAddressDeny", "RestrictNetworkInterfaces", "DynamicUser"),
)
_CREDENTIALS = ("LoadCredential", "LoadCredentialEncrypted", "SetCredential", "SetCredentialEncrypted")
# These matter only to systemd's log, or to how it starts and stops a daemon.
_WITHOUT_EFFECT = ("SyslogIdentifier", "SyslogLevel", "SyslogFacility", "DefaultDependencies", "ExecReload")
_SIZE = re.compile(r"([0-9]{1,15})([KMGT]?)")


def read_service(job: SourceJob, service: SystemdUnit, timer: SystemdUnit) -> None:
    """Set the job's keys for what the service runs, and under which of its own and its timer's conditions."""
    _check_account(job, service)
    env = read_variables(job, service) | scripts.read_folder_variables(job, service)
    workspace, start_folder = _read_folder(job, service)
    argv = scripts.build_argv(job, service, env, start_folder)
    work.set_command(job, argv, timeout_ms=_read_timeout(service), folder=workspace, env=env)
    precheck = [*build_condition_lines(timer), *build_condition_lines(service)]
    if precheck := [*precheck, *scripts.build_exec_condition_lines(job, service, env)]:
        job.keys["precheck"] = ["/bin/sh", "-c", "\n".join(precheck)]
    _read_limits(job, service)
    _hold_for_what_is_missing(job, service)
    if service.raw("Type") == "forking":
        job.note(service.place_of("Type"), "it leaves a process in the background, which Remit ends when the run ends.")
    if service.is_on("Restart"):
        job.note(service.place_of("Restart"), "is not carried over. To try a failed run again, set `retries`.")
    service.ignore(*_WITHOUT_EFFECT)


def _check_account(job: SourceJob, service: SystemdUnit) -> None:
    """Raise UnusableJob if the service runs as another user than Remit does, and hold it if only its group differs."""
    user = service.text("User") or ("root" if service.is_system else account_name())
    if user != str(os.getuid()):
        require_own_account(service.name, user)
    own_groups = ["", str(os.getgid())]
    with suppress(KeyError):
        own_groups.append(grp.getgrgid(os.getgid()).gr_name)
    if (group := service.text("Group")) not in own_groups:
        job.hold(service.place_of("Group"), f"it ran in the group {group[:80]}, and Remit runs it in yours")


def _read_folder(job: SourceJob, service: SystemdUnit) -> tuple[str, str]:
    """Return the task's workspace, and the folder that its command must change to if that cannot be the workspace."""
    written = service.text("WorkingDirectory")
    folder = written.removeprefix("-")
    if written.startswith("-") and not os.path.isdir(os.path.expanduser(folder)):
        job.note(service.place_of("WorkingDirectory"), f"{folder[:500]} does not exist, so it is not carried over.")
        folder = ""
    if folder and folder != "~" and not os.path.isabs(folder):
        job.hold(service.place_of("WorkingDirectory"), "systemd refuses a folder that is not a full path or ~")
        folder = ""
    folder = folder or ("/" if service.is_system else "~")
    # A task may read all of its workspace, also once it is confined. A service's own folder may not exist yet.
    is_made_by_run = not os.path.isdir(folder) and folder != "~" and scripts.makes_folders(service)
    return ("~", folder) if folder == "/" or is_made_by_run else (folder, "")


def _read_timeout(service: SystemdUnit) -> int:
    """Return the service's time limit in milliseconds, or 0 if it has none."""
    if service.raw("Type") != "oneshot":
        return service.milliseconds("RuntimeMaxSec")
    return service.milliseconds("TimeoutStartSec" if service.raw("TimeoutStartSec") else "TimeoutSec")


def _read_limits(job: SourceJob, service: SystemdUnit) -> None:
    limits: dict[str, str | int] = {}
    for key in ("MemoryLimit", "MemoryMax", "TasksMax"):
        if not (size := _SIZE.fullmatch(value := service.raw(key))) or (key == "TasksMax" and size[2]):
            if value not in ("", "infinity"):
                job.note(service.place_of(key), "is not carried over. Set `limits` in its place.")
        elif key == "TasksMax":
            limits["processes"] = int(size[1])
        else:
            limits["memory"] = f"{size[1]}{size[2]}iB" if size[2] else f"{size[1]}B"
    job.keys |= {"limits": limits} if limits else {}


def _hold_for_what_is_missing(job: SourceJob, service: SystemdUnit) -> None:
    """Hold a job whose task would run more often than its service did, with more access, or without its credentials."""
    if limits := [f"{key}=" for key in _ACCESS_LIMITS if service.is_on(key)]:
        job.hold(service.name, f"it was confined by {', '.join(limits)} and the task is not")
    if service.is_on("RemainAfterExit"):
        job.hold(service.place_of("RemainAfterExit"), "it stayed active, and its timer never started it again")
    for key in ("Requisite", "BindsTo"):
        if service.values(key):
            job.hold(service.place_of(key), "it ran only while another unit was active")
    # One that is given by its name alone is optional.
    for key in _CREDENTIALS:
        if key in service and any(":" in value for value in service.values(key)):
            job.hold(service.place_of(key), "systemd gave it a credential that the task does not get")
        elif key in service:
            job.note(service.place_of(key), "is not carried over.")

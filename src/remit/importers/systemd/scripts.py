"""Joins a service's commands into a task's `shell` and `precheck`, which run them in systemd's order."""

import os
import re
import shlex
from collections.abc import Mapping

from remit.importers.job import SourceJob, UnusableJob
from remit.importers.systemd.commands import ExecCommand, read_commands
from remit.importers.systemd.specifiers import list_folders
from remit.importers.systemd.units import SystemdUnit

_ORDER = ("ExecStartPre", "ExecStart", "ExecStartPost", "ExecStop")
_REDIRECTIONS = {"append": ">>", "truncate": ">", "file": "<>"}
_OUTPUT_TO_LOG = re.compile(r"(?:journal|syslog|kmsg)(?:\+console)?|inherit|null|")
_FOLDERS = {"StateDirectory": "S", "CacheDirectory": "C", "LogsDirectory": "L", "RuntimeDirectory": "t"}
_STATUS_NAMES = {"FAILURE": 1, "INVALIDARGUMENT": 2, "NOTIMPLEMENTED": 3, "NOPERMISSION": 4, "NOTINSTALLED": 5}
_SET_RESULT = (
    'export EXIT_CODE=exited EXIT_STATUS=$? SERVICE_RESULT=success; [ "$EXIT_STATUS" = 0 ] || SERVICE_RESULT=exit-code'
)


def read_folder_variables(job: SourceJob, service: SystemdUnit) -> dict[str, str]:
    """Return the variables that name the folders that systemd makes for the service, such as STATE_DIRECTORY."""
    if service.values("RuntimeDirectory"):
        job.note(service.place_of("RuntimeDirectory"), "the folder is no longer removed after each run.")
    return {
        f"{key.removesuffix('Directory').upper()}_DIRECTORY": ":".join(paths)
        for key in _FOLDERS
        if (paths := _list_own_folders(service, key))
    }


def makes_folders(service: SystemdUnit) -> bool:
    """Whether systemd makes folders for the service, which the task's script then does."""
    return any(map(service.values, _FOLDERS))


def build_argv(job: SourceJob, service: SystemdUnit, env: Mapping[str, str], start_folder: str) -> list[str]:
    """Return the task's command: the service's own arguments if they are enough, or else a script.

    `start_folder` is a folder to change to first, or empty.
    """
    stages = {key: _read_stage(job, service, key, env) for key in _ORDER}
    cleanup = _read_stage(job, service, "ExecStopPost", env)
    if not stages["ExecStart"]:
        raise UnusableJob(service.name, "has no command. Give its [Service] section an ExecStart=.")
    niceness = _read_niceness(service)
    accepted = _read_success_statuses(job, service)
    lines = [
        _format_line(command, niceness, accepted if key == "ExecStart" else "")
        for key, commands in stages.items()
        for command in commands
    ]
    commands = [command for stage in (*stages.values(), cleanup) for command in stage]
    setup = _build_setup(job, service, start_folder) + ["set -f"] * any(each.splits_variables for each in commands)
    if cleanup:
        after = [_format_line(command, niceness, "") for command in cleanup]
        lines = ["set +e", "(", "set -e", *lines, ")", _SET_RESULT, "set -e", *after, 'exit "$EXIT_STATUS"']
        job.note(service.place_of("ExecStopPost"), "does not run after a timeout, or when a run is cancelled.")
    elif not setup and lines == [niceness + commands[0].script] and not commands[0].has_variables:
        return shlex.split(lines[0])
    return ["/bin/sh", "-ec", "\n".join([*setup, *lines])]


def build_exec_condition_lines(job: SourceJob, service: SystemdUnit, env: Mapping[str, str]) -> list[str]:
    """Return the lines of a precheck for `ExecCondition=`, which skips a run with 1 to 254 and fails it with 255."""
    commands = _read_stage(job, service, "ExecCondition", env)
    return ["set -f"] * any(command.splits_variables for command in commands) + [
        f"{command.script} 2>&1 || " + ("true" if "-" in command.prefixes else "exit $(($? == 255 ? 2 : 1))")
        for command in commands
    ]


def _read_stage(job: SourceJob, service: SystemdUnit, key: str, env: Mapping[str, str]) -> list[ExecCommand]:
    commands = read_commands(job, service, key, env)
    if service.is_system and os.getuid() and any(set(command.prefixes) & set("+!") for command in commands):
        job.hold(service.place_of(key), "a command with + or ! before it ran as root")
    return commands


def _format_line(command: ExecCommand, niceness: str, accepted: str) -> str:
    """Return a command as a line of a script that ends at a failure. `accepted` are the statuses that are not one."""
    line = niceness + command.script
    if "-" in command.prefixes:
        return f"{line} || true"
    return f'{line} || {{ status=$?; case $status in {accepted}) ;; *) exit "$status" ;; esac; }}' if accepted else line


def _build_setup(job: SourceJob, service: SystemdUnit, start_folder: str) -> list[str]:
    """Return the lines that give the commands their folders, their umask, and their input and output."""
    folders = [path for key in _FOLDERS for path in _list_own_folders(service, key)]
    lines = [f"mkdir -p {shlex.join(folders)}"] if folders else []
    if start_folder:
        lines.append(f"cd {shlex.quote(start_folder)}")
    if umask := service.raw("UMask"):
        if not re.fullmatch(r"[0-7]{1,4}", umask):
            raise UnusableJob(service.place_of("UMask"), "must be an octal number, such as 0027.")
        lines.append(f"umask {umask}")
    redirections: list[str] = []
    for descriptor, key in enumerate(("StandardOutput", "StandardError"), 1):
        kind, _, path = (value := service.text(key)).partition(":")
        if descriptor == 2 and redirections and value in ("", "inherit", service.text("StandardOutput")):
            redirections.append("2>&1")
        elif kind in _REDIRECTIONS and path:
            redirections.append(f"{descriptor}{_REDIRECTIONS[kind]}{shlex.quote(path)}")
        elif not _OUTPUT_TO_LOG.fullmatch(value):
            job.note(service.place_of(key), "is not carried over: the output goes to the run's transcript.")
    if (source := service.text("StandardInput")).startswith("file:"):
        redirections.append(f"<{shlex.quote(source.removeprefix('file:'))}")
    elif source not in ("", "null") or service.values("StandardInputText") or service.values("StandardInputData"):
        job.hold(service.place_of("StandardInput"), "it had an input that a run does not get")
    return [*lines, f"exec {' '.join(redirections)}"] if redirections else lines


def _list_own_folders(service: SystemdUnit, key: str) -> list[str]:
    root = list_folders(is_system=service.is_system)[_FOLDERS[key]]
    return [f"{root}/{name.partition(':')[0]}" for name in service.words(key)]


def _read_niceness(service: SystemdUnit) -> str:
    """Return the words that run a command at the service's `Nice=`, or an empty string."""
    if not re.fullmatch(r"[+-]?[0-9]{1,2}", level := service.raw("Nice") or "0"):
        raise UnusableJob(service.place_of("Nice"), "must be a number from -20 to 19.")
    return f"nice -n {int(level)} " if int(level) else ""


def _read_success_statuses(job: SourceJob, service: SystemdUnit) -> str:
    """Return the exit statuses besides 0 that count as success, as a pattern for the shell's `case`."""
    statuses = []
    for word in service.words("SuccessExitStatus"):
        if status := word if re.fullmatch("[0-9]{1,3}", word) else _STATUS_NAMES.get(word, vars(os).get(f"EX_{word}")):
            statuses.append(str(int(status)))
        else:
            job.note(service.place_of("SuccessExitStatus"), f"{word[:40]} no longer counts as a success.")
    return "|".join(statuses)

"""Runs Remit as a systemd user unit."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from remit.home import Home, account_name
from remit.model.errors import Refused
from remit.operations.service.manager import RESTART_SECONDS, STOP_SECONDS, run_program, try_program

_SYSTEMCTL = ("systemctl", "--user", "--no-ask-password")
_BOOTED = Path("/run/systemd/system")
_UNIT = """\
# For settings of your own, leave this file as it is and use: systemctl --user edit {name}
[Unit]
Description=Remit, a scheduler for unattended agents and commands
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=:{command}
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
{environment}
SyslogIdentifier={name}
Restart=on-failure
RestartSec={restart}
# Only the server is told to stop. It lets the runs in hand finish.
KillMode=mixed
TimeoutStopSec={stop}
# A run that exhausts the memory does not take the server with it.
OOMPolicy=continue
# Remit confines each run itself. Hardening here can break that sandbox, and would bind unconfined tasks too.

[Install]
WantedBy=default.target
"""


class Systemd:
    """The `ServiceManager` for Linux."""

    name, suffix, comment = "systemd", ".service", "# {}"

    def folder(self) -> Path:
        config_home = os.environ.get("XDG_CONFIG_HOME", "")
        return (Path(config_home) if os.path.isabs(config_home) else Path.home() / ".config") / "systemd" / "user"

    def render_file(self, name: str, home: Home, command: Sequence[str], variables: Mapping[str, str]) -> str:
        if set(command[0]) & set("\"'\\*?["):  # systemd takes these in an argument, but not in the program's name
            command = ("/bin/sh", "-c", 'exec "$@"', name, *command)
        return _UNIT.format(
            name=name,
            command=" ".join(map(_quote_word, command)),  # the colon before it keeps each $ as it is
            environment="\n".join(f"Environment={_quote_word(f'{key}={value}')}" for key, value in variables.items()),
            restart=RESTART_SECONDS,
            stop=STOP_SECONDS,
        )

    def require_reachable(self) -> None:
        try:
            run_program(*_SYSTEMCTL, "show", "--property=Version")
        except Refused as error:
            message = f"There is no systemd user manager to be reached. {error.message} {_explain_how_to_get_manager()}"
            raise Refused(message, code="no-service-manager") from error

    def find_loaded_file(self, path: Path) -> Path | None:
        fragment = try_program(*_SYSTEMCTL, "show", "--property=FragmentPath", "--value", path.name)
        return Path(fragment) if fragment else None

    def is_running(self, path: Path) -> bool:
        return try_program(*_SYSTEMCTL, "is-active", path.name) is not None

    def start(self, path: Path, *, restart: bool) -> None:
        run_program(*_SYSTEMCTL, "daemon-reload")
        run_program(*_SYSTEMCTL, "enable", path.name)
        run_program(*_SYSTEMCTL, "restart" if restart else "start", path.name, seconds=STOP_SECONDS + 60)

    def stop(self, path: Path) -> None:
        # It must have stopped before its file goes, or a reload would cut the time that its runs are given.
        run_program(*_SYSTEMCTL, "disable", "--now", path.name, seconds=STOP_SECONDS + 60)

    def clean_up_removed(self, path: Path) -> None:
        run_program(*_SYSTEMCTL, "daemon-reload")
        try_program(*_SYSTEMCTL, "reset-failed", path.name)

    def enable_linger(self) -> None:
        if self.explain_login_limit():
            try_program("loginctl", "--no-ask-password", "enable-linger", account_name())

    def explain_login_limit(self) -> str | None:
        if try_program("loginctl", "show-user", account_name(), "--property=Linger", "--value", seconds=5) == "yes":
            return None
        return f"It runs only while you are logged in. To change that: sudo loginctl enable-linger {account_name()}"

    def log_command(self, path: Path, home: Home) -> str:
        return f"journalctl --user -u {path.name}"


def _quote_word(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return escaped if word.replace("-", "").isalnum() else f'"{escaped}"'


def _explain_how_to_get_manager() -> str:
    if _BOOTED.is_dir():
        return (
            f"Log in as {account_name()} directly, not by su or sudo. Or run `sudo loginctl enable-linger "
            f"{account_name()}` and `export XDG_RUNTIME_DIR=/run/user/{os.getuid()}`, and try again."
        )
    if os.environ.get("WSL_DISTRO_NAME"):
        return "Put `systemd=true` under [boot] in /etc/wsl.conf, run `wsl --shutdown` in Windows, and try again."
    return (
        "In a container, make `remit serve --no-link` its command. Elsewhere, have cron run `remit tick` each minute."
    )

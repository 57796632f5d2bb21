"""Fixtures that stand in for systemd and launchd."""

import os

import pytest

from remit.operations.service import install

# It keeps just the state that the real programs would: whether a service is loaded, and whether the account lingers.
STAND_IN = r"""#!/bin/sh
here=${0%/*} call="${0##*/} $*"
echo "$call" >> "$here/calls"
if [ -e "$here/refused" ] && echo "$call" | grep -qf "$here/refused"; then echo "It would not." >&2; exit 1; fi
case $call in
systemctl*FragmentPath*) cat "$here/fragment" 2> /dev/null || true ;;
systemctl*is-active*) test -e "$here/active" ;;
systemctl*start\ *|launchctl\ bootstrap*) : > "$here/active"; rm -f "$here/ended" ;;
launchctl\ kill*) : > "$here/ended" ;;
systemctl*disable*|launchctl\ bootout*) rm -f "$here/active" ;;
launchctl\ print\ gui/*/*) test -e "$here/active" && { test -e "$here/ended" || echo "state = running"; } ;;
loginctl*enable-linger*) : > "$here/lingers" ;;
loginctl*show-user*) test -e "$here/lingers" && echo yes || echo no ;;
timedatectl*) cat "$here/ntp" 2> /dev/null || echo yes ;;
esac
"""


class System:
    """Stand-ins for the programs of systemd and launchd, which record how they are called."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name in ("systemctl", "loginctl", "launchctl", "timedatectl"):
            (folder / name).write_text(STAND_IN)
            (folder / name).chmod(0o755)
        self.set("calls", "")

    def set(self, name, text):
        (self.folder / name).write_text(text)

    def changes(self):
        """The calls since the last time, but for those that only ask."""
        calls = (self.folder / "calls").read_text().replace(" --no-ask-password", "").splitlines()
        self.set("calls", "")
        return [each for each in calls if not any(word in each for word in (" show", " is-active", " print"))]

    def before(self, path):
        return f"{self.folder}{os.pathsep}{path}"


@pytest.fixture
def stand_ins(tmp_path):
    return System(tmp_path / "system")


@pytest.fixture
def system(world, stand_ins, monkeypatch):
    monkeypatch.setenv("PATH", stand_ins.before(os.environ["PATH"]))
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_BASE_URL", "_API_KEY")) or name in ("XDG_CONFIG_HOME", "WSL_DISTRO_NAME"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(install, "START_SECONDS", 0)
    return stand_ins

"""Closes what a run may not read with mounts alone, in such a way that it is still seen to be there.

Each closed file or folder is covered by a read-only *stand-in*. A folder's has a stand-in for each of its entries, and
can be passed through but not listed. The entries refuse to open, but for those on the way to something granted.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import entries, parents, within
from remit.sandbox.policy.system import DEVICES, PROCESSOR_FACTS, SHARED_MEMORY
from remit.sandbox.srt.rules import Rules
from remit.sandbox.srt.runtime import SHELL

STAND_INS = "/dev/stand-ins"
"""Where they are made, in memory. The run does not see this."""
MOST_ENTRIES = 20_000
"""Those of a closed folder that get a stand-in."""
LOOKS_PORT, LOOKED = 1080, "looked"
"""A program that would list processes says this at the port of srt's second relay instead."""

_CLOSED, _PASSABLE = 0o000, 0o111
_OWN_PROCESSES = ".own"
_OWN_IDS = range(1, 4097)
"""The run's processes are numbered from 1. These can be found in /proc by their ids, and any other as /proc/self."""
_TERMINALS = "/dev/pts"
_FIXED_LINKS = {"/dev/ptmx": "pts/ptmx"}
_PROBED_IN_HOME = (".config/git", ".local/share", ".local/state", ".cache")
"""Programs look for optional files in these, and complain unless they are told that there is none."""
_LISTERS = ("pgrep", "pkill", "pidof", "pidwait", "killall", "ps", "pstree", "top", "fuser")
"""These take a /proc that cannot be listed for one with no processes, and some say nothing of it."""
_REFUSE_LOOK = f"""#!{SHELL} -p
{{ echo {LOOKED} >&3 && read -r <&3; }} 2> /dev/null 3<> /dev/tcp/127.0.0.1/{LOOKS_PORT}
echo "${{0##*/}}: the sandbox does not allow looking at processes" >&2
exit 3
"""


class StandIn(NamedTuple):
    path: str
    kind: str
    """`file`, `folder`, `link` or `script`."""
    mode: int = _CLOSED
    content: int | str = 0
    """A file's length, or the text of a link or a script."""
    modified: int | None = None


class Masks:
    def __init__(self, rules: Rules, used_paths: Iterable[str], cwd: str) -> None:
        self._reach = reach = rules.reach
        self.stand_ins: list[StandIn] = []
        """Parents first."""
        self.arguments: list[str] = []
        """For a bubblewrap that starts with the real tree, in which srt has made all but the write paths read-only."""
        self._sources = _sources(rules)
        probed = (os.path.join(home, name) for home in reach.homes for name in _PROBED_IN_HOME)
        entered = (os.path.realpath(cwd), *reach.homes, *probed, SHARED_MEMORY)
        links = rules.links(used_paths)
        self._ways = {*entered, *(each for path in (*self._sources, *entered, *links) for each in parents(path))}
        self._needed: dict[str, set[str]] = {}
        for path in (*self._sources, *self._ways, *links, *_FIXED_LINKS):
            self._needed.setdefault(os.path.dirname(path), set()).add(path)
        for number, (path, source) in enumerate(sorted(self._sources.items())):
            if source:
                self.arguments += ["--dev-bind" if path in (*DEVICES, _TERMINALS) else "--bind", source, path]
            else:
                self._cover(path, f"{STAND_INS}/{number}")
        self._cover_processes(f"{STAND_INS}/proc")
        self._cover_listers(f"{STAND_INS}/lister")

    def _cover(self, path: str, place: str) -> None:
        with suppress(OSError):  # It has gone.
            if stat.S_ISDIR((status := os.lstat(path)).st_mode):
                self._add_folder(path, place, status)
            else:
                self.stand_ins.append(StandIn(place, "file", _CLOSED, status.st_size))
            self.arguments += ["--ro-bind", place, path]

    def _add_folder(self, folder: str, place: str, status: os.stat_result) -> None:
        found = [] if within(folder, self._reach.remit_home) else entries(folder)
        is_listed = self._reach.may_list(folder) and len(found) <= MOST_ENTRIES and os.access(folder, os.R_OK)
        mode = stat.S_IMODE(status.st_mode) | stat.S_IRUSR | stat.S_IXUSR if is_listed else _PASSABLE
        self.stand_ins.append(StandIn(place, "folder", mode, modified=status.st_mtime_ns))
        for path in {*(entry.path for entry in found[:MOST_ENTRIES]), *self._needed.get(folder, ())} - {folder}:
            with suppress(OSError):
                self._add_entry(path, f"{place}/{os.path.basename(path)}", is_listed=is_listed)

    def _add_entry(self, path: str, place: str, *, is_listed: bool) -> None:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode) or path in _FIXED_LINKS:
            text = _FIXED_LINKS.get(path) or os.readlink(path)
            self.stand_ins.append(StandIn(place, "link", content=text, modified=status.st_mtime_ns))
        elif not stat.S_ISDIR(status.st_mode):
            # A program that copies the folder must try the file, and not take its copy to need only a new mode.
            modified = None if is_listed else status.st_mtime_ns
            self.stand_ins.append(StandIn(place, "file", _CLOSED, status.st_size, modified))
        elif path in self._ways and path not in self._sources:
            self._add_folder(path, place, status)
        else:
            self.stand_ins.append(StandIn(place, "folder", modified=status.st_mtime_ns))

    def _cover_processes(self, place: str) -> None:
        """The run's own /proc would list only its own processes, as if there were no others."""
        names = [entry.name for entry in entries("/proc")]
        linked = [*map(str, _OWN_IDS), *(name for name in names if not name.isdigit())]
        closed = [_OWN_PROCESSES, *(name for name in names if name.isdigit() and int(name) not in _OWN_IDS)]
        self.stand_ins.append(StandIn(place, "folder", _PASSABLE))
        self.stand_ins += [StandIn(f"{place}/{name}", "link", content=f"{_OWN_PROCESSES}/{name}") for name in linked]
        self.stand_ins += [StandIn(f"{place}/{name}", "folder") for name in closed]
        self.arguments += ["--ro-bind", place, "/proc", "--bind", "/proc", f"/proc/{_OWN_PROCESSES}"]

    def _cover_listers(self, place: str) -> None:
        self.stand_ins.append(StandIn(place, "script", 0o555, _REFUSE_LOOK))
        found = {os.path.realpath(f"{folder}/{name}") for folder in ("/usr/bin", "/bin") for name in _LISTERS}
        for program in sorted(found):
            # Not one that is only a name for another, such as busybox.
            if os.path.basename(program) in (*_LISTERS, "killall5") and os.path.isfile(program):
                self.arguments += ["--ro-bind", place, program]


def _sources(rules: Rules) -> dict[str, str | None]:
    """For each place where something is mounted, the real path to show there, or None for a stand-in."""
    reach = rules.reach
    # The root stays the real one, so that `df /` is right.
    in_folders = [entry.path for folder in {"/", *rules.homes} for entry in entries(folder) if not entry.is_symlink()]
    closed = [*rules.closed, *rules.homes, *(path for path in in_folders if os.path.dirname(path) == "/")]
    shown = [*rules.readable, *rules.writable, *(path for path in in_folders if reach.access(path) >= Access.READ)]
    shown += filter(os.path.exists, (PROCESSOR_FACTS, _TERMINALS, *(set(DEVICES) - set(_FIXED_LINKS))))
    sources: dict[str, str | None] = dict.fromkeys(closed)
    sources |= {path: path for path in shown if path not in rules.homes}
    sources |= reach.view.mounted
    return {path: source for path, source in sources.items() if path not in ("/", "/proc")}

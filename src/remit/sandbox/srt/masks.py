"""Plans the mounts that make paths unreadable under srt on Linux, while they can still be seen to exist.

Each unreadable file or folder is covered by a read-only *stand-in*. A folder's stand-in can be passed through but not
listed, and holds a stand-in for each entry. Those cannot be opened, unless they lead to something granted.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import is_within, list_entries, parents
from remit.sandbox.policy.system import CPU_INFO_FOLDER, DEVICES, SHARED_MEMORY
from remit.sandbox.srt.rules import SrtRules
from remit.sandbox.srt.runtime import SHELL

STAND_INS_FOLDER = "/dev/stand-ins"
"""The tmpfs in which the stand-ins are created. The run does not see it."""
MAX_ENTRIES = 20_000
"""How many entries of an unreadable folder get a stand-in."""
REPORT_PORT, REPORT_WORD = 1080, "looked"
"""The stand-in for a program that lists processes sends this word to this port, which is srt's second relay."""

_NO_ACCESS, _SEARCH_ONLY = 0o000, 0o111
_OWN_PROCESSES = ".own"
_OWN_IDS = range(1, 4097)
"""The run's processes are numbered from 1. These can be found in /proc by their ids, and any other as /proc/self."""
_TERMINALS = "/dev/pts"
_FIXED_LINKS = {"/dev/ptmx": "pts/ptmx"}
_PROBED_IN_HOME = (".config/git", ".local/share", ".local/state", ".cache")
"""Programs look for optional files in these, and complain unless they are told that there is none."""
_PROCESS_LISTERS = ("pgrep", "pkill", "pidof", "pidwait", "killall", "ps", "pstree", "top", "fuser")
"""These take a /proc that cannot be listed for one with no processes, and some say nothing of it."""
_LISTER_SCRIPT = f"""#!{SHELL} -p
{{ echo {REPORT_WORD} >&3 && read -r <&3; }} 2> /dev/null 3<> /dev/tcp/127.0.0.1/{REPORT_PORT}
echo "${{0##*/}}: the sandbox does not allow looking at processes" >&2
exit 3
"""


class StandIn(NamedTuple):
    """A file for `make_stand_ins.py` to create."""

    path: str
    kind: str
    """`file`, `folder`, `link` or `script`."""
    mode: int = _NO_ACCESS
    content: int | str = 0
    """A file's length, or the text of a link or a script."""
    modified: int | None = None


class MaskPlan:
    """The stand-ins for one command, and the arguments with which bubblewrap mounts them."""

    def __init__(self, rules: SrtRules, used_paths: Iterable[str], cwd: str) -> None:
        self._path_rules = path_rules = rules.path_rules
        self.stand_ins: list[StandIn] = []
        """The files to create, parents first."""
        self.arguments: list[str] = []
        """The options for a bubblewrap that starts with srt's tree, in which all but the write paths are read-only."""
        self._sources = _mount_sources(rules)
        probed = (os.path.join(home, name) for home in path_rules.homes for name in _PROBED_IN_HOME)
        entered = (os.path.realpath(cwd), *path_rules.homes, *probed, SHARED_MEMORY)
        links = rules.symlinks(used_paths)
        self._traversable = {
            *entered,
            *(parent for path in (*self._sources, *entered, *links) for parent in parents(path)),
        }
        """The folders that the run must be able to pass through."""
        self._needed_entries: dict[str, set[str]] = {}
        """For each folder, the entries that must have a stand-in even if it has too many, or cannot be listed."""
        for path in (*self._sources, *self._traversable, *links, *_FIXED_LINKS):
            self._needed_entries.setdefault(os.path.dirname(path), set()).add(path)
        for number, (path, source) in enumerate(sorted(self._sources.items())):
            if source:
                self.arguments += ["--dev-bind" if path in (*DEVICES, _TERMINALS) else "--bind", source, path]
            else:
                self._mask(path, f"{STAND_INS_FOLDER}/{number}")
        self._mask_proc(f"{STAND_INS_FOLDER}/proc")
        self._mask_process_listers(f"{STAND_INS_FOLDER}/lister")

    def _mask(self, path: str, stand_in_path: str) -> None:
        with suppress(OSError):  # It has gone.
            if stat.S_ISDIR((status := os.lstat(path)).st_mode):
                self._add_folder(path, stand_in_path, status)
            else:
                self.stand_ins.append(StandIn(stand_in_path, "file", _NO_ACCESS, status.st_size))
            self.arguments += ["--ro-bind", stand_in_path, path]

    def _add_folder(self, folder: str, stand_in_path: str, status: os.stat_result) -> None:
        found = [] if is_within(folder, self._path_rules.remit_home) else list_entries(folder)
        is_listed = self._path_rules.may_list(folder) and len(found) <= MAX_ENTRIES and os.access(folder, os.R_OK)
        mode = stat.S_IMODE(status.st_mode) | stat.S_IRUSR | stat.S_IXUSR if is_listed else _SEARCH_ONLY
        self.stand_ins.append(StandIn(stand_in_path, "folder", mode, modified=status.st_mtime_ns))
        for path in {*(entry.path for entry in found[:MAX_ENTRIES]), *self._needed_entries.get(folder, ())} - {folder}:
            with suppress(OSError):
                self._add_entry(path, f"{stand_in_path}/{os.path.basename(path)}", is_listed=is_listed)

    def _add_entry(self, path: str, stand_in_path: str, *, is_listed: bool) -> None:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode) or path in _FIXED_LINKS:
            text = _FIXED_LINKS.get(path) or os.readlink(path)
            self.stand_ins.append(StandIn(stand_in_path, "link", content=text, modified=status.st_mtime_ns))
        elif not stat.S_ISDIR(status.st_mode):
            # A program that copies the folder must try the file, and not take its copy to need only a new mode.
            modified = None if is_listed else status.st_mtime_ns
            self.stand_ins.append(StandIn(stand_in_path, "file", _NO_ACCESS, status.st_size, modified))
        elif path in self._traversable and path not in self._sources:
            self._add_folder(path, stand_in_path, status)
        else:
            self.stand_ins.append(StandIn(stand_in_path, "folder", modified=status.st_mtime_ns))

    def _mask_proc(self, stand_in_path: str) -> None:
        """Make /proc unlistable. It would list only the run's own processes, as if there were no others."""
        names = [entry.name for entry in list_entries("/proc")]
        linked = [*map(str, _OWN_IDS), *(name for name in names if not name.isdigit())]
        closed = [_OWN_PROCESSES, *(name for name in names if name.isdigit() and int(name) not in _OWN_IDS)]
        self.stand_ins.append(StandIn(stand_in_path, "folder", _SEARCH_ONLY))
        self.stand_ins += [
            StandIn(f"{stand_in_path}/{name}", "link", content=f"{_OWN_PROCESSES}/{name}") for name in linked
        ]
        self.stand_ins += [StandIn(f"{stand_in_path}/{name}", "folder") for name in closed]
        self.arguments += ["--ro-bind", stand_in_path, "/proc", "--bind", "/proc", f"/proc/{_OWN_PROCESSES}"]

    def _mask_process_listers(self, stand_in_path: str) -> None:
        """Replace `ps`, `pgrep` and the like with a script that reports a refusal and fails."""
        self.stand_ins.append(StandIn(stand_in_path, "script", 0o555, _LISTER_SCRIPT))
        found = {os.path.realpath(f"{folder}/{name}") for folder in ("/usr/bin", "/bin") for name in _PROCESS_LISTERS}
        for program in sorted(found):
            # Not one that is only a name for another, such as busybox.
            if os.path.basename(program) in (*_PROCESS_LISTERS, "killall5") and os.path.isfile(program):
                self.arguments += ["--ro-bind", stand_in_path, program]


def _mount_sources(rules: SrtRules) -> dict[str, str | None]:
    """Return, for each mount point, the host path to show there, or None for a stand-in."""
    path_rules = rules.path_rules
    # The root stays the real one, so that `df /` is right.
    in_folders = [
        entry.path for folder in {"/", *rules.homes} for entry in list_entries(folder) if not entry.is_symlink()
    ]
    closed = [*rules.closed, *rules.homes, *(path for path in in_folders if os.path.dirname(path) == "/")]
    shown = [*rules.readable, *rules.writable, *(path for path in in_folders if path_rules.access(path) >= Access.READ)]
    shown += filter(os.path.exists, (CPU_INFO_FOLDER, _TERMINALS, *(set(DEVICES) - set(_FIXED_LINKS))))
    sources: dict[str, str | None] = dict.fromkeys(closed)
    sources |= {path: path for path in shown if path not in rules.homes}
    sources |= path_rules.view.mounted
    return {path: source for path, source in sources.items() if path not in ("/", "/proc")}

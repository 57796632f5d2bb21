"""Calls on /proc and /dev: other processes are refused, and tables that namespaces would change are the real ones."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import re

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.supervisor.call import Call, Opened, Proceed, Result, failure
from remit.sandbox.linux.supervisor.processes import Processes
from remit.sandbox.linux.supervisor.resolve_path import OWN_PROCESS, FileCall, open_exactly
from remit.sandbox.linux.supervisor.signatures import WRITING_FLAGS, Operation
from remit.sandbox.linux.supervisor.traps import FILES, LISTINGS
from remit.sandbox.policy.incidental import is_asked_for, is_browser
from remit.sandbox.policy.paths import entries, handle, within
from remit.sandbox.policy.system import DEVICES
from remit.sandbox.processes import tree

_OF_A_PROCESS = re.compile(r"/proc/(self|\d{1,9})(/.*)?")
_TABLE = re.compile(r"/(?:(mountinfo|mounts)|net/(?:((?:tcp|udp|udplite|raw)6?|unix|packet|netlink)|\w+))")
_INSPECTORS = ("mountpoint", "findmnt", "mount", "df", "lsblk", "ss", "netstat", "ifconfig", "route", "arp", "vnstat")
_TERMINAL = re.compile(r"/dev/pts/(\d+)")


class KernelFiles:
    def __init__(self, witness: AccessRecorder, processes: Processes, *, has_namespaces: bool) -> None:
        self._witness, self._processes, self._has_namespaces = witness, processes, has_namespaces

    def handle(self, file_call: FileCall) -> Result:
        call, signature, flags, place, _ = file_call
        opens = signature.operation is Operation.OPEN and not flags & os.O_PATH
        if within(place.seen, "/proc"):
            return self._in_proc(file_call, opens=opens)
        if opens and (terminal := _TERMINAL.fullmatch(place.seen)):
            _proceed_if(self._has_namespaces)
            return self._open_terminal(call, place.seen, terminal[1], flags)
        if opens and place.seen not in DEVICES and os.path.exists(place.host) and is_asked_for(place.seen, call):
            self._witness.refuse(Refusal("write" if flags & os.O_ACCMODE else "read", place.seen))
        raise Proceed

    def _in_proc(self, file_call: FileCall, *, opens: bool) -> Result:
        call, _, flags, (seen, *_), _ = file_call
        witness, may_see = self._witness, self._witness.permissions.processes
        found = _OF_A_PROCESS.fullmatch(seen)
        if seen == "/proc" and opens:
            # A browser holds /proc open only to look at itself, and does not start if it cannot.
            witness.has_browser |= (by_browser := is_browser(call))
            if not (may_see or by_browser):
                self._processes.refuse_look()
        if found and found[1] != "self" and not may_see and self._processes.is_another(call, int(found[1])):
            # Without namespaces `stat` tells the truth. Many programs ask after process 1, to tell a container.
            _proceed_if(not (opens or self._has_namespaces))
            self._processes.refuse_look(incidental=found[1] == "1" and not is_asked_for(seen, call))
        _proceed_if(not opens)
        if found and found[2] == "/fd" and found[1] != "self" and self._processes.is_another(call, int(found[1])):
            self._refuse_open_files(seen)
        if flags & WRITING_FLAGS:
            if not found and os.access(seen, os.W_OK):
                witness.refuse(Refusal("write", seen))
            raise Proceed
        if found and (table := _TABLE.fullmatch(found[2] or "")):
            return self._open_table(file_call, table)
        _proceed_if(may_see or not flags & os.O_DIRECTORY or within(seen, "/proc/sys"))
        if within(seen, OWN_PROCESS):
            seen = f"/proc/{call.status(b'NStgid').decode()}{seen.removeprefix(OWN_PROCESS)}"
        witness.traps.assists.add(LISTINGS)
        return _reopened(call, open_exactly(call, seen, os.O_PATH | os.O_DIRECTORY, as_seen=True), flags)

    def _refuse_open_files(self, folder: str) -> None:
        """Landlock hides where another process's descriptors lead, so `lsof` would call a busy file free."""
        if os.access(folder, os.R_OK):
            self._witness.refuse(Refusal("read", "/proc/*/fd"))
            self._witness.traps.assists.add(FILES)
            raise failure(errno.EACCES)

    def _open_table(self, file_call: FileCall, table: re.Match[str]) -> Opened:
        """The machine's mounts, or its network. Every write path would seem a mounted disk, and every port free."""
        call, permissions = file_call.call, self._witness.permissions
        if table[2] and not permissions.processes:
            self._processes.refuse_look()
        _proceed_if(not self._has_namespaces or (permissions.any_host and not table[1]))
        # A language's runtime looks only for its limits. It is not worth trapping every later run's opens for that.
        is_named = any("/proc/" in word or "/etc/mtab" in word for word in call.command_line())
        if call.program() in _INSPECTORS or is_named or (not table[1] and table[0] != "/net/if_inet6"):
            self._witness.traps.assists.add(FILES)
        return _reopened(call, call.keep(os.open(f"/proc/self{table[0]}", os.O_PATH)), file_call.flags)

    def _open_terminal(self, call: Call, path: str, index: str, flags: int) -> Opened:
        """With no namespaces, the run's own pseudo-terminals lie among everyone's. It holds their other ends."""
        file = open_exactly(call, path)
        line = b"tty-index:\t%s\n" % index.encode()
        for pid in (call.thread, *(each.pid for each in tree.descendants())):
            if any(line in tree.read_about(pid, f"fdinfo/{each.name}") for each in entries(f"/proc/{pid}/fd")):
                self._witness.traps.assists.add(FILES)
                return _reopened(call, file, flags | os.O_NOCTTY)
        raise failure(errno.EACCES)


def _reopened(call: Call, file: int, flags: int) -> Opened:
    opened = os.open(handle(file), flags & ~(os.O_CREAT | os.O_NOFOLLOW))
    return Opened(call.keep(opened), close_on_exec=bool(flags & os.O_CLOEXEC))


def _proceed_if(condition: object) -> None:
    if condition:
        raise Proceed

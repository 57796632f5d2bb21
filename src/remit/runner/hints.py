"""Finds refusals in what a command printed, for when Remit did not see the call or cannot tell that it mattered."""

import os
import re
from dataclasses import replace

from remit.model.outcome import Outcome, Refusal
from remit.sandbox.allowances import read_allowance, read_refusal, write_allowance
from remit.sandbox.incidental import is_cache, is_home_cache
from remit.sandbox.paths import outermost, within, within_any
from remit.sandbox.reach import Access, Reach
from remit.sandbox.system import KERNEL_FOLDERS
from remit.sandbox.witness import Witness, would_work

TAIL_BYTES = 16 * 1024

_MOST = 5
_MOST_LINES, _LONGEST_LINE = 50, 4096
_READ_ONLY = (b"ead-only file system", b"EROFS")
_REFUSED = (*_READ_ONLY, b"ermission denied", b"peration not permitted", b"EACCES", b"EPERM")
_QUOTES = "'\"`\u2018\u2019"
_BARE = re.compile(rf"(?<![\w/.:~-])(?:/|\.\./)[^\s{_QUOTES}:,;()<>\[\]{{}}]+")
_QUOTED = re.compile(rf"[{_QUOTES}]((?:/|\.\./)[^{_QUOTES}\n]+)[{_QUOTES}]")
_BETWEEN_COLONS = re.compile(r"(?:^|: |open |to |create )((?:/|\.\./)[^:\n]+)(?::|$)", re.MULTILINE)
_REFUSED_PATH = re.compile(
    rf"[{_QUOTES}]([^{_QUOTES}]+)[{_QUOTES}](?: failed| for \w+)?: (?:Read-only|Permission|Operation)"
    rf"|(?:system|denied|permitted)(?:: |, \w+ )[{_QUOTES}]([^{_QUOTES}]+)[{_QUOTES}]"
    rf"|(?:^|: )(?:cannot \w+ )?([^:{_QUOTES}]+): (?:Cannot \w+: )?(?:Read-only|Permission|Operation)"
)
"""As the shells, coreutils, tar, rsync, Python and Node put it."""


class Complaints:
    """Picks the lines that read as a refusal out of a command's output."""

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self._unfinished = b""

    def add(self, chunk: bytes) -> None:
        if len(self.lines) >= _MOST_LINES:
            return
        finished, _, unfinished = (self._unfinished + chunk).rpartition(b"\n")
        self._unfinished = unfinished[-_LONGEST_LINE:]
        if any(phrase in finished for phrase in _REFUSED):
            found = (line for line in finished.split(b"\n") if any(phrase in line for phrase in _REFUSED))
            self.lines += [line[-_LONGEST_LINE:] for line in found][:_MOST_LINES]

    def report(self, witness: Witness) -> None:
        """Tell the witness of each path in them that the grant withholds, and that would be open with no sandbox."""
        for line in self.lines:
            if found := _REFUSED_PATH.search(os.fsdecode(line).replace("\0", "")):
                named = found[1] or found[2] or found[3]
                path = os.path.join(witness.reach.confinement.workspace, named)
                if found[3] and " " in named and "/" not in named and not os.path.lexists(path):
                    continue  # words, such as "could not create socket"
                is_write = any(phrase in line for phrase in _READ_ONLY)
                is_folder = b"mkdir" in line
                if refusal := _refusal_at(os.path.realpath(path), witness.reach, is_write, is_folder):
                    witness.refuse(refusal)


def with_hints(failure: Outcome, output: str, witness: Witness) -> Outcome:
    """A failure, with the databases that it could not write to and the unreadable paths that it ends by naming."""
    reach, refusals = witness.reach, failure.refusals
    if "readonly database" in output or "unable to open database" in output:
        folders = {path: write_allowance(reach, path, changes_entry=True) for path in sorted(witness.databases)}
        refusals += tuple(Refusal("write", path, folder) for path, folder in folders.items())
    # On its way to a refused write, a program can stumble on any folder above it.
    reads = [path for path in _paths_in(output, reach) if not any(within(each.target, path) for each in refusals)]
    return replace(failure, refusals=refusals, unreadable=_unreadable(reads, reach))


def _refusal_at(path: str, reach: Reach, is_write: bool, is_folder: bool) -> Refusal | None:
    if reach.may_write(path) or is_cache(path) or within_any(path, KERNEL_FOLDERS):
        return None
    if not is_write and os.path.exists(path) and not reach.may_read(path):
        return read_refusal(reach, path, incidental="/." in path) if would_work(path, os.R_OK) else None
    if not would_work(path if os.path.lexists(path) else os.path.dirname(path), os.W_OK):
        return None
    allow = write_allowance(reach, path, is_folder=is_folder)
    return Refusal("write", path, allow, False, is_home_cache(path, reach), reach.is_hidden_in_home(path))


def _paths_in(output: str, reach: Reach) -> set[str]:
    named = {found for pattern in (_BARE, _QUOTED, _BETWEEN_COLONS) for found in pattern.findall(output)}
    named |= {each.rstrip(".") for each in named if not each.endswith("/..")}
    return {os.path.normpath(os.path.join(reach.confinement.workspace, each)) for each in named if "\0" not in each}


def _unreadable(paths: list[str], reach: Reach) -> tuple[str, ...]:
    """Those that exist, and that a grant could allow and this one does not."""
    # The rest are too wide to be what was wanted, and too wide to suggest.
    narrow = [path for path in paths if path.count("/") > 1 and not any(within(home, path) for home in reach.homes)]
    # Not as the run sees it: the machine's /tmp may be hidden behind the run's own.
    closed = [path for path in narrow if os.path.exists(path) and reach.access(os.path.realpath(path)) < Access.READ]
    return outermost(filter(None, (read_allowance(reach, path) for path in closed if path != os.devnull)))[:_MOST]

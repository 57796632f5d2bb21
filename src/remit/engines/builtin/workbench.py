"""What every tool works through: paths checked against the grant, and programs run in the sandbox."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from remit.engines.port import Site
from remit.engines.waiting import end_if_stopped
from remit.model.limits import KIB
from remit.model.masking import Mask
from remit.model.outcome import Refusal
from remit.model.request import Request
from remit.sandbox.paths import parents

RESULT_BYTES = 32 * KIB

_VARIABLES = ("HOME", "TMPDIR", "REMIT_ARTIFACTS", "REMIT_NOTES", "REMIT_INPUT")
_FOLDER_VARIABLES = {"~": "HOME", **{f"${name}": name for name in _VARIABLES}}

# The system's own programs come first, whatever the task's PATH holds. $1 is always an absolute path, so no option.
_PRELUDE = """\
PATH=/usr/bin:/bin:$PATH
fail() { printf '%s\\n' "$1"; exit 1; }
need_path() { [ -e "$1" ] || fail "No such file or folder: $1"; }
need_file() { need_path "$1"; [ -f "$1" ] || fail "Not a regular file: $1"; }
"""


class ToolError(Exception):
    """The call did not work. The model is told, and can try something else."""


class ToolRefused(Exception):
    """The grant does not allow the call, which ends the attempt."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.target)
        self.refusal = refusal


@dataclass
class Output:
    """The start and the end of what a program printed, in bounded memory."""

    keep: int
    mask: Mask
    head: bytearray = field(default_factory=bytearray)
    tail: bytearray = field(default_factory=bytearray)
    size: int = 0
    code: int | None = None
    timed_out: bool = False

    def add(self, chunk: bytes) -> None:
        room = self.keep // 2 - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[room:]
        del self.tail[: -(self.keep // 2)]
        self.size += len(chunk)

    @property
    def data(self) -> bytes:
        left_out = self.size - len(self.head) - len(self.tail)
        if not left_out:
            return bytes(self.head + self.tail)
        head = self.mask.excerpt(bytes(self.head), cut_after=True)
        tail = self.mask.excerpt(bytes(self.tail), cut_before=True)
        return head + f"\n[{left_out:,} bytes are left out here.]\n".encode() + tail


def as_text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")


class Workbench:
    def __init__(self, site: Site, request: Request) -> None:
        self._site = site
        self.request = request
        self.watch = site.watch
        self.questions_asked = 0
        self._own_folders = tuple(f"{site.environment[name]}/" for name in ("TMPDIR", "REMIT_ARTIFACTS", "REMIT_NOTES"))
        self.workspace = request.definition.workspace

    def locate(self, path: str, *, write: bool = False) -> str:
        """The absolute path, if the grant covers it. This check only explains: the sandbox is what enforces."""
        first, slash, rest = path.partition("/")
        folder = self._site.environment.get(_FOLDER_VARIABLES.get(first, ""), first)
        place = os.path.realpath(os.path.join(self.workspace, folder + slash + rest))
        reach = self._site.reach
        if reach and not (reach.may_write(place) if write else reach.may_read(place)):
            raise ToolRefused(Refusal("write" if write else "read", place, reach.allowance(place, write=write)))
        return place

    def keep(self, place: str) -> None:
        """Before a file tool changes it. A witness that sees the write does so by itself."""
        is_own = place.startswith(self._own_folders) or (self._site.reach and self._site.reach.is_private(place))
        if (journal := self._site.journal) and not self._site.sees_writes and not is_own:
            for path in (place, *takewhile(lambda folder: not os.path.lexists(folder), parents(place))):
                journal.keep(path)

    def note_unseen_changes(self) -> None:
        if not (journal := self._site.journal) or self._site.sees_writes:
            return
        if not self._site.witness:
            journal.note_gap("It ran commands unconfined, where their changes are not seen.")
        elif self._site.witness.permissions.write:
            journal.note_gap("It ran commands under srt, where their changes are not seen.")

    @property
    def refusals(self) -> tuple[Refusal, ...]:
        return self._site.witness.refusals if self._site.witness else ()

    def ask(self, question: str) -> str:
        end_if_stopped(self.watch)
        self.questions_asked += 1
        return self._site.ask(question)

    def may_write(self, place: str) -> bool:
        return self._site.reach is None or self._site.reach.may_write(place)

    def run(
        self, argv: Sequence[str], *, stdin: bytes = b"", limit: float | None = None, keep: int = RESULT_BYTES
    ) -> Output:
        end_if_stopped(self._site.watch)
        output = Output(keep, self.request.mask)
        ended = self._site.run(argv, output.add, stdin=stdin, limit=limit)
        if ended.stop:
            end_if_stopped(self._site.watch)
        output.code, output.timed_out = ended.code, ended.stop is not None
        return output

    def script(self, text: str, *arguments: str, stdin: bytes = b"", keep: int = 2 * RESULT_BYTES) -> bytes:
        """Run one of the tools' fixed scripts. The model's words reach it only as arguments and input."""
        output = self.run(("/bin/sh", "-ec", _PRELUDE + text, "sh", *arguments), stdin=stdin, keep=keep)
        if output.code != 0:
            raise ToolError(as_text(output.data[-RESULT_BYTES:]).strip() or f"It failed with status {output.code}.")
        return output.data

"""What every tool works through: paths checked against the grant, and programs run in the sandbox."""

import os
from collections.abc import Sequence
from itertools import takewhile

from remit.engines.builtin.output import Output, as_text
from remit.engines.port import AttemptContext
from remit.engines.reporting import NO_MORE_QUESTIONS, ToolRefused, refusal_of, resolved
from remit.engines.waiting import end_if_stopped
from remit.model.limits import KIB, QUESTIONS
from remit.model.outcome import Refusal
from remit.model.request import Request
from remit.sandbox.policy.paths import parents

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


class ToolContext:
    def __init__(self, site: AttemptContext, request: Request) -> None:
        self._site = site
        self.request = request
        self.watch = site.watch
        self._questions = 0
        self._own_folders = tuple(f"{site.environment[name]}/" for name in ("TMPDIR", "REMIT_ARTIFACTS", "REMIT_NOTES"))
        self.workspace = request.definition.workspace

    def locate(self, path: str, *, write: bool = False) -> str:
        """The absolute path, if the grant covers it."""
        first, slash, rest = path.partition("/")
        folder = self._site.environment.get(_FOLDER_VARIABLES.get(first, ""), first)
        place = resolved(os.path.join(self.workspace, folder + slash + rest), self._site.reach)
        if self._site.reach and (refusal := refusal_of(place, self._site.reach, write=write)):
            raise ToolRefused(refusal)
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

    def find_refusals_in(self, printed: bytes) -> None:
        if self._site.witness:
            self._site.find_refusals_in(printed)

    def ask(self, question: str) -> str:
        if self._questions >= QUESTIONS:
            raise ToolError(NO_MORE_QUESTIONS)
        end_if_stopped(self.watch)
        self._questions += 1
        return self._site.ask(question)

    def host_path(self, place: str) -> str:
        """Where it really lies, which differs in the run's own /tmp."""
        return self._site.reach.view.host_path(place) if self._site.reach else place

    def may_write(self, place: str) -> bool:
        return self._site.reach is None or self._site.reach.may_write(place)

    def run(
        self, argv: Sequence[str], *, stdin: bytes = b"", limit: float | None = None, keep: int = RESULT_BYTES
    ) -> Output:
        end_if_stopped(self.watch)
        output = Output(keep, self.request.mask)
        ended = self._site.run(argv, output.add, stdin=stdin, limit=limit)
        if ended.stop:
            end_if_stopped(self.watch)
        output.code, output.timed_out = ended.code, ended.stop is not None
        return output

    def script(self, text: str, *arguments: str, stdin: bytes = b"", keep: int = 2 * RESULT_BYTES) -> bytes:
        """Run one of the tools' fixed scripts. The model's words reach it only as arguments and input."""
        output = self.run(("/bin/sh", "-ec", _PRELUDE + text, "sh", *arguments), stdin=stdin, keep=keep)
        if output.code != 0:
            raise ToolError(as_text(output.data[-RESULT_BYTES:]).strip() or f"It failed with status {output.code}.")
        return output.data

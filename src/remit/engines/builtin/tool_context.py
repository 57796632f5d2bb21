"""What the built-in tools work through: paths checked against the grant, and programs run in the sandbox."""

import os
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from remit.engines.builtin.output import ProgramOutput, decode_text
from remit.engines.file_access import find_path_refusal, resolve_path
from remit.engines.port import AttemptContext
from remit.engines.reporting import NO_MORE_QUESTIONS, ToolRefused, report_reads_named_in, report_refused_read
from remit.engines.tools.offered import RESULT_BYTES, ToolError
from remit.engines.transcript_writer import MaskedTranscript
from remit.engines.waiting import end_if_stopped
from remit.model.limits import QUESTIONS
from remit.model.outcome import AttemptEnded, Refusal
from remit.model.request import Request
from remit.runfiles.transcript import COMMAND_STOPPED
from remit.sandbox.policy.paths import parents

if TYPE_CHECKING:
    from remit.sandbox.egress.inspection import Inspection

_VARIABLES = ("HOME", "TMPDIR", "REMIT_ARTIFACTS", "REMIT_NOTES", "REMIT_INPUT", "REMIT_EVENT", "REMIT_PULL_REQUEST")
_FOLDER_VARIABLES = {"~": "HOME", **{f"${name}": name for name in _VARIABLES}}

# The system's own programs come first, whatever the task's PATH holds. $1 is always an absolute path, so no option.
_PRELUDE = """\
PATH=/usr/bin:/bin:$PATH
fail() { printf '%s\\n' "$1"; exit 1; }
need_path() { [ -e "$1" ] || fail "No such file or folder: $1"; }
need_file() { need_path "$1"; [ -f "$1" ] || fail "Not a regular file: $1"; }
"""


class ToolContext:
    """The built-in tools' access to one attempt: its paths, sandbox, undo journal and owner."""

    def __init__(self, context: AttemptContext, request: Request) -> None:
        self._context = context
        self._transcript = MaskedTranscript(context.transcript, request.mask)
        self.request = request
        self.stop_signal = context.stop_signal
        self._question_count = 0
        self._own_folders = tuple(
            f"{context.environment[name]}/" for name in ("TMPDIR", "REMIT_ARTIFACTS", "REMIT_NOTES")
        )
        self.workspace = request.definition.workspace

    def resolve_granted_path(self, path: str, *, write: bool = False) -> str:
        """Turn a model's path into an absolute one with no links.

        Unless the grant covers it, this raises ToolRefused for a write, and ToolError for a read.
        """
        first, slash, rest = path.partition("/")
        folder = self._context.environment.get(_FOLDER_VARIABLES.get(first, ""), first)
        resolved = resolve_path(os.path.join(self.workspace, folder + slash + rest), self._context.path_rules)
        if self._context.path_rules and (refusal := find_path_refusal(resolved, self._context.path_rules, write=write)):
            raise ToolRefused(refusal) if write else self.refuse(refusal)
        return resolved

    def refuse(self, refusal: Refusal) -> ToolError:
        """List a refused read or fetch for the receipt, and return the error to raise."""
        return ToolError(report_refused_read(refusal, self._context.access_recorder, self.request.mask))

    def save_for_undo(self, resolved: str) -> None:
        """Have the journal keep a file before a tool changes it, unless the sandbox sees writes and does so itself."""
        is_own = resolved.startswith(self._own_folders) or (
            self._context.path_rules and self._context.path_rules.is_private(resolved)
        )
        if (journal := self._context.journal) and not self._context.sees_writes and not is_own:
            for path in (resolved, *takewhile(lambda folder: not os.path.lexists(folder), parents(resolved))):
                journal.record_before_change(path)

    def note_unseen_changes(self) -> None:
        """Note in the journal that undo is incomplete, if a command is to run where its writes are not seen."""
        if not (journal := self._context.journal) or self._context.sees_writes:
            return
        if not self._context.access_recorder:
            journal.note_gap("It ran commands unconfined, where their changes are not seen.")
        elif self._context.access_recorder.permissions.write:
            journal.note_gap("It ran commands under srt, where their changes are not seen.")

    @property
    def refusals(self) -> tuple[Refusal, ...]:
        return self._context.access_recorder.refusals if self._context.access_recorder else ()

    @property
    def inspection(self) -> "Inspection | None":
        """The attempt's credentials and request rules, if it has any."""
        recorder = self._context.access_recorder
        return recorder.inspector.inspection if recorder and recorder.inspector else None

    def find_refusals_of(self, command: str, printed: bytes) -> None:
        if recorder := self._context.access_recorder:
            self._context.find_refusals_in(printed)
            report_reads_named_in(command, recorder)

    def ask(self, question: str) -> str:
        """Put a question to the task's owner, and wait for the answer."""
        if self._question_count >= QUESTIONS:
            raise ToolError(NO_MORE_QUESTIONS)
        end_if_stopped(self.stop_signal)
        self._question_count += 1
        return self._context.ask(question)

    def host_path(self, resolved: str) -> str:
        """Return where a path of the run's lies on the machine, which differs in the run's own /tmp."""
        return self._context.path_rules.view.host_path(resolved) if self._context.path_rules else resolved

    def may_write(self, resolved: str) -> bool:
        return self._context.path_rules is None or self._context.path_rules.may_write(resolved)

    def run(
        self, argv: Sequence[str], *, stdin: bytes = b"", limit: float | None = None, output_limit: int = RESULT_BYTES
    ) -> ProgramOutput:
        """Run a program in the sandbox for at most `limit` seconds, and keep `output_limit` bytes of its output."""
        end_if_stopped(self.stop_signal)
        output = ProgramOutput(output_limit, self.request.mask)
        ended = self._context.run(argv, output.add, stdin=stdin, limit=limit)
        if ended.stop:
            end_if_stopped(self.stop_signal)
        output.code, output.timed_out = ended.code, ended.stop is not None
        return output

    def run_command(self, command: str, limit: float | None) -> ProgramOutput:
        """Run the model's command. The transcript gets its output as it comes, and keeps it if the attempt stops."""
        end_if_stopped(self.stop_signal)
        output, show = ProgramOutput(RESULT_BYTES, self.request.mask), self._transcript.start_tool_output("shell")

        def add(chunk: bytes) -> None:
            output.add(chunk)
            show(chunk)

        try:
            ended = self._context.run(("/bin/sh", "-c", "--", command), add, limit=limit)
            if ended.stop:
                end_if_stopped(self.stop_signal)
        except AttemptEnded:
            printed = decode_text(self.request.mask.excerpt(output.data, cut_after=True))
            self._transcript.add("tool_error", f"{printed}\n{COMMAND_STOPPED}".lstrip("\n"), "shell")
            raise
        output.code, output.timed_out = ended.code, ended.stop is not None
        return output

    def run_script(self, text: str, *arguments: str, stdin: bytes = b"", output_limit: int = 2 * RESULT_BYTES) -> bytes:
        """Run one of the tools' fixed scripts. The model's words reach it only as arguments and input."""
        output = self.run(("/bin/sh", "-ec", _PRELUDE + text, "sh", *arguments), stdin=stdin, output_limit=output_limit)
        if output.code != 0:
            raise ToolError(decode_text(output.data[-RESULT_BYTES:]).strip() or f"It failed with status {output.code}.")
        return output.data

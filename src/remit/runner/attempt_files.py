"""Opens and closes what one attempt has in Remit's home: scratch folders, transcript, notes and undo journal."""

import os
import stat
from contextlib import suppress
from typing import TYPE_CHECKING

from remit.model.fast_dataclass import fast_replace
from remit.model.limits import MIB, NOTES_BYTES, NOTES_FILES
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.runfiles.attempt_home import AttemptHome
from remit.runfiles.disk_space import DiskUsage
from remit.runfiles.reclaim import reclaim_space, walk_folders
from remit.runfiles.scratch import Scratch
from remit.runfiles.transcript import TranscriptWriter
from remit.runner.job import Job
from remit.sandbox.policy.paths import can_enter
from remit.sandbox.processes.resource_monitor import stat_trees

if TYPE_CHECKING:
    from remit.runfiles.undo.journal import Journal


class AttemptFiles:
    """The files and folders of one attempt. Nothing is made until `open`, and `close` works however far that got."""

    def __init__(self, job: Job) -> None:
        request, definition = job.request, job.request.definition
        self._job = job
        has_input = request.parent or definition.precheck or request.has_event
        is_plain = request.authority.permissions.unconfined and not (
            definition.is_agent or request.is_trial or has_input or definition.repository or definition.next_run
        )
        self.scratch = Scratch(job.home, request.run_id, plain=is_plain, has_home=definition.is_agent)
        self.transcript = TranscriptWriter(job.home.transcript(request.run_id))
        # A trial or a fork's run works on a copy of the notes. In a shared store every attempt does.
        self._copies_notes = not request.keeps_notes and not isinstance(job.home, AttemptHome)
        self.notes = f"{self.scratch.root}/notes" if self._copies_notes else job.home.notes(request.task_id)
        """The folder in which the task keeps files from one run to the next."""
        self.journal: Journal | None = None
        """Only an agent's changes can be undone."""
        self._note_sizes_at_start: dict[str, int] | None = None

    def open(self) -> None:
        """Make the folders, under the grant's umask. Raises AttemptEnded if the workspace or the notes are unfit."""
        request, definition = self._job.request, self._job.request.definition
        if not definition.repository and not can_enter(definition.workspace):
            raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"The workspace {definition.workspace} cannot be reached.")
        os.umask(request.authority.umask)
        if request.attempt > 1:
            self.transcript.add("attempt", f"Attempt {request.attempt}.")
        self.scratch.create()
        if self._copies_notes:
            from remit.runfiles.notes import copy_notes

            check_notes(own_notes := self._job.home.notes(request.task_id))
            copy_notes(own_notes, self.notes)
        self._note_sizes_at_start = self._open_notes()
        if definition.is_agent:
            from remit.runfiles.undo.journal import Journal

            self.journal = Journal(self._job.home.undo(request.run_id), request.mask)

    def _open_notes(self) -> dict[str, int]:
        """Make the folder of the notes, or check the one that is there. Return the size of each note, by path."""
        with suppress(FileExistsError):
            os.mkdir(self.notes, 0o700)
            return {}
        if _is_empty(self.notes):
            return {}
        check_notes(self.notes)
        return {path: status.st_size for path, status in walk_folders([self.notes])}

    def close(self, outcome: Outcome) -> Outcome:
        """Finish the notes, the journal and the transcript, and add to the outcome whatever of them was lost."""
        warnings = []
        home, sizes = self._job.home.root, self._note_sizes_at_start
        if sizes is not None and (removed := reclaim_space(home, [self.notes], sizes)) != DiskUsage():
            detail = f"What it added to its notes had filled Remit's disk, so {removed} went from them."
            if outcome.reason and outcome.reason is not Reason.NOTHING_TO_DO:
                warnings.append(detail)
            else:
                outcome = fast_replace(outcome, reason=Reason.NOTES_LIMIT, detail=detail, nothing_to_report=False)
        if self.journal and (gap := self.journal.close()) and (changes := outcome.changes):
            outcome = fast_replace(outcome, changes=fast_replace(changes, gaps=(*changes.gaps, gap)))
        self.transcript.close()
        if dropped := self.transcript.dropped_bytes:
            warnings.append(f"{dropped:,} bytes from the middle of the transcript were not kept.")
        if lost := self.transcript.lost_bytes:
            warnings.append(
                f"{lost:,} bytes of its output were lost, as Remit's disk was full or could not be written."
            )
        return fast_replace(outcome, warnings=(*outcome.warnings, *warnings)) if warnings else outcome


def _is_empty(folder: str) -> bool:
    with suppress(OSError):
        return not os.listdir(folder)
    return False


def check_notes(folder: str) -> None:
    """Raise AttemptEnded if a task's notes are too large or too many.

    Nothing is removed to keep to the limits: what a task has noted may be what keeps it from repeating itself.
    """
    if _is_empty(folder):
        return
    size = 0
    for count, status in enumerate(stat_trees([folder]), 1):
        size += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if size > NOTES_BYTES or count > NOTES_FILES:
            limits = f"{NOTES_BYTES // MIB} MiB or {NOTES_FILES:,} files"
            raise AttemptEnded(Reason.NOTES_LIMIT, f"Its notes in {folder} have passed {limits}.")

"""The types that every importer fills in: another scheduler's job, the notes about it, and a file's list of jobs."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from remit.importers.credential_patterns import credential_kind_in_prose
from remit.model.errors import BadInput, TooLarge
from remit.model.text.storable import make_storable

MAX_JOBS = 20_000


@dataclass(frozen=True)
class ImportNote:
    """A remark for the user about something that was not imported as it was. The field names are its JSON keys."""

    place: str
    """Where in the file it applies, such as `line 3` or `jobs[0].schedule`."""
    message: str

    @classmethod
    def of(cls, place: str, message: str) -> "ImportNote":
        """Return a note with any credential hidden, since both texts may quote the file."""
        return cls(without_credential(place), without_credential(message))


class UnusableJob(Exception):
    """Raised when a job cannot become a task. `note` says why."""

    def __init__(self, place: str, message: str) -> None:
        super().__init__(message)
        self.note = ImportNote.of(place, message)


@dataclass(frozen=True)
class JobDestination:
    """Where a job sent its results in the old scheduler."""

    place: str
    channel: str
    """The name of the channel that stands for it."""
    other_spelling: str
    """The name with a dash for every sign in the address. A channel of this name stands for it too."""


@dataclass
class SourceJob:
    """One of another scheduler's jobs, as it is converted into a task."""

    place: str
    """Where the job is in the file."""
    name: str = ""
    """The preferred name for its task."""
    import_id: str = ""
    """A hash of what identifies the job in the old scheduler, by which a later import finds its task."""
    keys: dict[str, Any] = field(default_factory=dict)
    """The task's manifest keys."""
    secret_variables: set[str] = field(default_factory=set)
    """The variables to keep as secrets even if neither their names nor their values show a credential."""
    parent: str | None = None
    """The import id of the job that this one follows."""
    destination: JobDestination | None = None
    notes: list[ImportNote] = field(default_factory=list)
    hold_reasons: list[str] = field(default_factory=list)
    """The reasons that the task must not start by itself. With any, it gets no trigger."""
    is_left_out: bool = False

    def note(self, place: str, message: str) -> None:
        self.notes.append(ImportNote.of(place, message))

    def hold(self, place: str, why: str) -> None:
        """Make the task run only by hand, since with its trigger it would do more than the job did."""
        self.hold_reasons.append(without_credential(why))
        self.note(place, f"{why}, so the task runs only by hand.")

    def leave_out(self, note: ImportNote) -> None:
        """Make no task of this job, and replace its notes with the one that says why."""
        self.is_left_out, self.notes = True, [note]


@dataclass
class ParsedJobs:
    """The jobs that were read from one file."""

    jobs: list[SourceJob] = field(default_factory=list)
    notes: list[ImportNote] = field(default_factory=list)
    """The notes that are about the file and not about one job."""

    @contextmanager
    def add_job(self, place: str) -> Iterator[SourceJob]:
        """Add a job and yield it to be filled in. UnusableJob or BadInput in the block leaves out that job alone."""
        if len(self.jobs) >= MAX_JOBS:
            raise TooLarge(f"There are more than {MAX_JOBS:,} jobs. Split the file.")
        self.jobs.append(job := SourceJob(place))
        try:
            yield job
        except UnusableJob as error:
            job.leave_out(error.note)
        except BadInput as error:
            job.leave_out(ImportNote.of(place, error.message))


def short_hash(*identity: object) -> str:
    """Return 12 hex digits of the hash of some JSON values.

    Import ids are made so and stored, so it must not change.
    """
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]


def slugify(text: str) -> str:
    """Turn text into a task name, short enough for an import id to follow. Text with a credential gives `job`."""
    words = "" if credential_kind_in_prose(text) else re.sub(r"[\W_]+", "-", text[:200].lower())
    return words.strip("-")[:48].rstrip("-") or "job"


def without_credential(text: str) -> str:
    """Return text that is safe to show and store, or a placeholder if it seems to hold a credential."""
    kind = credential_kind_in_prose(text)
    return f"(not shown, as it seems to hold {kind})" if kind else make_storable(text)

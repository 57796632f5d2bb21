"""One of another scheduler's jobs, on its way to becoming a task."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from remit.importers.credential_flags import kind_in_prose
from remit.model.errors import BadInput, TooLarge
from remit.model.text.storable import storable

MOST_JOBS = 20_000


@dataclass(frozen=True)
class Note:
    place: str
    message: str

    @classmethod
    def of(cls, place: str, message: str) -> "Note":
        """Either may quote the file."""
        return cls(without_credential(place), without_credential(message))


class Unusable(Exception):
    """The job cannot become a task."""

    def __init__(self, place: str, message: str) -> None:
        super().__init__(message)
        self.note = Note.of(place, message)


@dataclass(frozen=True)
class Destination:
    place: str
    channel: str
    """The name of the channel in config.toml that stands for it."""


@dataclass
class Job:
    place: str
    name: str = ""
    """The one that it would like."""
    mark: str = ""
    """What a later import knows it by."""
    keys: dict[str, Any] = field(default_factory=dict)
    parent: str | None = None
    """The mark of the job that it follows."""
    destination: Destination | None = None
    notes: list[Note] = field(default_factory=list)
    held_for: list[str] = field(default_factory=list)
    """Why it must not start by itself."""
    is_left_out: bool = False

    def note(self, place: str, message: str) -> None:
        self.notes.append(Note.of(place, message))

    def hold(self, place: str, why: str) -> None:
        """With its trigger the task would do more than the job did, so it gets none."""
        self.held_for.append(without_credential(why))
        self.note(place, f"{why}, so the task runs only by hand.")

    def leave_out(self, note: Note) -> None:
        self.is_left_out, self.notes = True, [note]


@dataclass
class Found:
    jobs: list[Job] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    """Those that are about no one job."""

    @contextmanager
    def job(self, place: str) -> Iterator[Job]:
        """A fault in the block costs that job alone."""
        if len(self.jobs) >= MOST_JOBS:
            raise TooLarge(f"There are more than {MOST_JOBS:,} jobs. Split the file.")
        self.jobs.append(job := Job(place))
        try:
            yield job
        except Unusable as fault:
            job.leave_out(fault.note)
        except BadInput as error:
            job.leave_out(Note.of(place, error.message))


def mark_of(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]


def slug(text: str) -> str:
    """Short enough for a task's name with a mark after it."""
    words = "" if kind_in_prose(text) else re.sub(r"[\W_]+", "-", text[:200].lower())
    return words.strip("-")[:48].rstrip("-") or "job"


def without_credential(text: str) -> str:
    kind = kind_in_prose(text)
    return f"(not shown, as it seems to hold {kind})" if kind else storable(text)

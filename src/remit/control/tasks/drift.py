"""Whether a task still is what its manifest says. Looking changes nothing."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from remit.control.session import Session, needs
from remit.control.tasks.manifest_cache import Stamp, read_stamp
from remit.model.access.actor import Scope
from remit.model.errors import BadInput
from remit.model.limits import MANIFEST_BYTES
from remit.model.task import State, Task


class Kind(StrEnum):
    FILE_EDITED = "file-edited"
    TASK_EDITED = "task-edited"
    BOTH_EDITED = "both-edited"
    DIFFERS = "differs"
    REMOVED = "removed"
    FILE_GONE = "file-gone"
    UNREADABLE = "unreadable"


_SAID = {
    Kind.FILE_EDITED: "Its manifest has been edited since it was applied.",
    Kind.TASK_EDITED: "It was edited outside its manifest, and applying that would undo the edit.",
    Kind.BOTH_EDITED: "It was edited both in its manifest and outside it. Applying keeps only what the manifest says.",
    Kind.DIFFERS: "It differs from its manifest.",
    Kind.REMOVED: "It is no longer in its manifest.",
    Kind.FILE_GONE: "Its manifest is gone.",
    Kind.UNREADABLE: "It cannot be compared with its manifest.",
}


@dataclass(frozen=True)
class Drift:
    kind: Kind
    fault: str | None = None

    @property
    def message(self) -> str:
        return " ".join(filter(None, (_SAID[self.kind], self.fault)))

    def to_json(self) -> dict[str, str]:
        return {"kind": self.kind, "message": self.message}


@needs(Scope.READ)
def of_task(session: Session, task: Task) -> Drift | None:
    return of_tasks(session, [task]).get(task.id)


@needs(Scope.READ)
def of_tasks(session: Session, tasks: Iterable[Task]) -> dict[str, Drift]:
    """By id, for those that have drifted. Each file is read once, and parsed only if it has changed."""
    by_source = defaultdict(list)
    for task in tasks:
        if task.source and task.state is not State.DELETED:
            by_source[task.source].append(task)
    found: dict[str, Drift] = {}
    for source, its_tasks in by_source.items():
        try:
            drifts = _in_file(session, source, its_tasks)
        except (FileNotFoundError, NotADirectoryError):
            drifts = [Drift(Kind.FILE_GONE)] * len(its_tasks)
        except OSError as error:
            drifts = [Drift(Kind.UNREADABLE, f"{source}: {error.strerror}.")] * len(its_tasks)
        except BadInput as error:
            drifts = [Drift(Kind.UNREADABLE, error.message)] * len(its_tasks)
        found |= {task.id: drift for task, drift in zip(its_tasks, drifts, strict=True) if drift}
    return found


def between(task: Task, text: str, stamp: Stamp | None) -> Drift | None:
    """`text` is the definition that its manifest now gives."""
    if text == task.revision.text:
        return None
    if not stamp or not (applied := stamp.tasks.get(task.name)):
        return Drift(Kind.DIFFERS)
    if task.revision.digest == applied:
        return Drift(Kind.FILE_EDITED)
    return Drift(Kind.TASK_EDITED if hashlib.sha256(text.encode()).hexdigest() == applied else Kind.BOTH_EDITED)


def _in_file(session: Session, source: str, tasks: Sequence[Task]) -> list[Drift | None]:
    if not stat.S_ISREG(os.stat(source).st_mode) or source.startswith(("/dev/stdin", "/dev/fd/")):
        raise BadInput(f"{source} is not a file.")
    with open(source, "rb") as file:
        digest = hashlib.sha256(file.read(MANIFEST_BYTES + 1)).hexdigest()
    stamp = read_stamp(session, source)
    if stamp and stamp.content == digest:
        return [_by_stamp(task, stamp) for task in tasks]
    return _by_parsing(session, Path(source), tasks, stamp)


def _by_stamp(task: Task, stamp: Stamp) -> Drift | None:
    if task.name not in stamp.tasks:
        return Drift(Kind.REMOVED)
    return None if stamp.tasks[task.name] == task.revision.digest else Drift(Kind.TASK_EDITED)


def _by_parsing(session: Session, path: Path, tasks: Sequence[Task], stamp: Stamp | None) -> list[Drift | None]:
    from remit.manifest.builder import Builder
    from remit.manifest.paths import Paths
    from remit.manifest.reader import Manifest

    manifest = Manifest(path)
    for fault in manifest.faults():
        raise fault
    builder = Builder(path.parent, Paths(session.home, session.person), session.config)

    def compared(task: Task) -> Drift | None:
        if task.name not in manifest.tasks:
            return Drift(Kind.REMOVED)
        proposal, faults = manifest.read(task.name, builder, task.definition)
        if faults or not proposal:
            return Drift(Kind.UNREADABLE, faults[0].message if faults else None)
        return between(task, proposal.text, stamp)

    return list(map(compared, tasks))

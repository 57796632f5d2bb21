"""Warns when one task may write to a file that another task runs."""

import os
from collections.abc import Iterator, Sequence

from remit.control.approval.offer import Offer
from remit.engines.scripts.find import find_scripts
from remit.engines.scripts.read import ScriptReader
from remit.model.access.permissions import covers_path
from remit.model.definition import Definition
from remit.model.request import Authority
from remit.model.task import Task

_RUNS_A_FILE_HERE = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile",),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
    **dict.fromkeys(("pytest", "tox", "cargo", "go"), (".",)),
}
"""Programs that run files of the current folder without being given their names. No grant pins those files."""
_MAX_WARNINGS = 5


class TamperingCheck:
    """Knows which files an owner's tasks run, and where those tasks may write.

    It covers the approved tasks and those under review, and is built once for any number of reviews.
    """

    def __init__(self, approved: Sequence[Task], offers: Sequence[Offer], reader: ScriptReader) -> None:
        granted = {task.id: (task, task.grant.authority) for task in approved if task.grant}
        granted |= {offer.task.id: (offer.task, offer.authority) for offer in offers}
        self._writers = [
            (task, authority.permissions.write) for task, authority in granted.values() if authority.permissions.write
        ]
        self._files = {
            task.id: (task, files)
            for task, authority in (granted.values() if self._writers else ())
            if (files := dict(sorted(_find_files(task.definition, authority, reader))))
        }

    def find_warnings(self, offer: Offer) -> list[str]:
        """Warn of this task's files that tasks may change, and of others' files that this task may change."""
        task, write_paths = offer.task, offer.authority.permissions.write
        _, own_files = self._files.get(task.id, (task, {}))
        warnings = [
            f"It runs {file}, which the task {writer.name} may change"
            + (". So any change to it stops this task for review." if is_pinned else " with no review.")
            for file, is_pinned in own_files.items()
            for writer, paths in self._writers
            if writer.id != task.id and any(covers_path(path, file) for path in paths)
        ]
        warnings += [
            f"It may change {file}, which the task {caller.name} runs with its own grant."
            + (" So any change to it stops that task for review." if is_pinned else "")
            for caller, files in (self._files.values() if write_paths else ())
            for file, is_pinned in files.items()
            if caller.id != task.id and any(covers_path(path, file) for path in write_paths)
        ]
        warnings += [
            f"It runs {file}, and may write to it too. So any change to it, even yours, stops this task for review."
            for file, is_pinned in own_files.items()
            if is_pinned and any(covers_path(path, file) for path in write_paths)
        ]
        return warnings[:_MAX_WARNINGS]


def _find_files(definition: Definition, authority: Authority, reader: ScriptReader) -> Iterator[tuple[str, bool]]:
    """Yield the real path of each file that a task's commands seem to run, and whether its grant pins that file."""
    found, pinned = find_scripts(definition, authority, reader), {script.named for script in authority.scripts}
    for named in found.scripts:
        if path := reader.locate(named):
            yield os.path.realpath(path), named in pinned
    for program in () if definition.repository else found.programs:
        implied = (os.path.join(definition.workspace, name) for name in _RUNS_A_FILE_HERE.get(program, ()))
        yield from ((os.path.realpath(path), False) for path in implied if os.path.exists(path))

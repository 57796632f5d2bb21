"""Warns when one task may write to a file that another task runs."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import merge
from itertools import islice, repeat
from pathlib import Path

from remit.control.approval.offer import Offer
from remit.engines.scripts.find import find_scripts
from remit.engines.scripts.read import ScriptReader
from remit.model.access.permissions import covers_path, is_pattern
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
        self._tasks = [task for task, _ in granted.values()]
        self._positions = {task.id: position for position, task in enumerate(self._tasks)}
        # Indexed by place, since comparing each task with every other is too slow for thousands.
        write_paths = defaultdict(list)
        for position, (_, authority) in enumerate(granted.values()):
            for path in authority.permissions.write:
                write_paths[os.path.dirname(path) if is_pattern(path) else path].append((position, path))
        self._files = [
            dict(sorted(_find_files(task.definition, authority, reader))) if write_paths else {}
            for task, authority in granted.values()
        ]
        self._callers: dict[str, list[int]] = defaultdict(list)
        for position, files in enumerate(self._files):
            for file in files:
                self._callers[file].append(position)
        self._writers = {file: _find_writers(file, write_paths) for file in self._callers}
        self._writable_files: dict[int, list[str]] = defaultdict(list)
        for file, writers in self._writers.items():
            for position in writers:
                self._writable_files[position].append(file)

    def find_warnings(self, offer: Offer) -> list[str]:
        """Warn of this task's files that tasks may change, and of others' files that this task may change."""
        return list(islice(self._warn(self._positions[offer.task.id]), _MAX_WARNINGS))

    def _warn(self, own: int) -> Iterator[str]:
        for file, is_pinned in self._files[own].items():
            for writer in (self._tasks[position] for position in self._writers[file] if position != own):
                effect = ". So any change to it stops this task for review." if is_pinned else " with no review."
                yield f"It runs {file}, which the task {writer.name} may change{effect}"
        calls = (zip(self._callers[file], repeat(file)) for file in self._writable_files[own])
        for position, file in merge(*calls):
            if position != own:
                effect = " So any change to it stops that task for review." if self._files[position][file] else ""
                caller = self._tasks[position]
                yield f"It may change {file}, which the task {caller.name} runs with its own grant.{effect}"
        for file, is_pinned in self._files[own].items():
            if is_pinned and own in self._writers[file]:
                effect = "So any change to it, even yours, stops this task for review."
                yield f"It runs {file}, and may write to it too. {effect}"


def _find_writers(file: str, write_paths: Mapping[str, list[tuple[int, str]]]) -> list[int]:
    """Return the positions of the tasks that may write to a file, given their write paths by the place of each."""
    nearby = (entry for place in (file, *map(str, Path(file).parents)) for entry in write_paths.get(place, ()))
    return sorted({position for position, path in nearby if covers_path(path, file)})


def _find_files(definition: Definition, authority: Authority, reader: ScriptReader) -> Iterator[tuple[str, bool]]:
    """Yield the real path of each file that a task's commands seem to run, and whether its grant pins that file."""
    found, pinned = find_scripts(definition, authority, reader), {script.named for script in authority.scripts}
    for named in found.scripts:
        if path := reader.locate(named):
            yield os.path.realpath(path), named in pinned
    for program in () if definition.repository else found.programs:
        implied = (os.path.join(definition.workspace, name) for name in _RUNS_A_FILE_HERE.get(program, ()))
        yield from ((os.path.realpath(path), False) for path in implied if os.path.exists(path))

"""Warns when one task may write to a script that another task runs.

A grant covers a command's text and not the scripts that it calls, so such a change would get no review.
"""

import os
import re
from collections.abc import Iterator, Sequence

from remit.control.approval.offer import Offer
from remit.model.access.permissions import covers_path
from remit.model.definition import Definition, ShellWork
from remit.model.task import Task

_WORD = re.compile(r"[^\s;|&<>()`'\"]+|[\n;|&(`]")
_SEPARATORS = ("\n", ";", "|", "&", "(", "`")
_RUNS_ITS_ARGUMENT = re.compile(
    r"\.|source|(ba|z|da|k)?sh|(python|pypy)[\d.]*|node|deno|bun|tsx|ruby|perl|php|lua|Rscript|awk|java|uv|run"
    r"|exec|env|nice|nohup|time|timeout|xargs|flock|sudo|if|then|else|do|while|until|!"
)
"""Interpreters, wrappers and shell keywords, after which the next word is run too."""
_RUNS_A_FILE_HERE = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile",),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
    **dict.fromkeys(("pytest", "tox", "cargo", "go"), (".",)),
}
"""Programs that run files of the current folder without being given their names."""
_MAX_WARNINGS = 5


class TamperingCheck:
    """Knows which scripts an owner's tasks run, and where those tasks may write.

    It covers the approved tasks and those under review, and is built once for any number of reviews.
    """

    def __init__(self, approved: Sequence[Task], offers: Sequence[Offer]) -> None:
        granted = {task.id: (task, task.grant.authority) for task in approved if task.grant}
        granted |= {offer.task.id: (offer.task, offer.authority) for offer in offers}
        self._writers = [
            (task, authority.permissions.write) for task, authority in granted.values() if authority.permissions.write
        ]
        self._scripts = {
            task.id: (task, scripts)
            for task, authority in (granted.values() if self._writers else ())
            if (scripts := sorted(set(_find_scripts(task.definition, authority.path, authority.user_home))))
        }

    def find_warnings(self, offer: Offer) -> list[str]:
        """Warn of this task's scripts that others may change, and of others' scripts that this task may change."""
        task, write_paths = offer.task, offer.authority.permissions.write
        _, own_scripts = self._scripts.get(task.id, (task, []))
        warnings = [
            f"It runs {script}, which the task {writer.name} may change with no review."
            for script in own_scripts
            for writer, paths in self._writers
            if writer.id != task.id and any(covers_path(path, script) for path in paths)
        ]
        warnings += [
            f"It may change {script}, which the task {caller.name} runs with its own grant."
            for caller, scripts in (self._scripts.values() if write_paths else ())
            for script in scripts
            if caller.id != task.id and any(covers_path(path, script) for path in write_paths)
        ]
        return warnings[:_MAX_WARNINGS]


def _find_scripts(definition: Definition, path: str, user_home: str) -> Iterator[str]:
    """Yield the files that a task's commands seem to run: each program, and what is given to an interpreter."""
    commands = [
        step.command
        for step in (definition.precheck, definition.work, definition.verify)
        if isinstance(step, ShellWork)
    ]
    text = "\n".join(command if isinstance(command, str) else " ".join(command) for command in commands)
    # Whether the next word may be a file that is run, and whether it is the first word of its command.
    is_run = is_program = True
    for word in _WORD.findall(text):
        if word in _SEPARATORS:
            is_run = is_program = True
        elif is_run and not word.startswith("-") and "=" not in word:
            word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: user_home, word)
            name = os.path.basename(word)
            on_path = [os.path.join(folder, word) for folder in path.split(":")] if is_program and name == word else []
            named = [] if word == "." else [word, *on_path]
            candidates = [os.path.join(definition.workspace, name_or_path) for name_or_path in named]
            files = [
                candidate
                for candidate in candidates
                if os.path.isfile(candidate) or (candidate == candidates[0] and name != word)
            ]
            implied = (f"{definition.workspace}/{file_name}" for file_name in _RUNS_A_FILE_HERE.get(name, ()))
            files += filter(os.path.exists, implied)
            yield from map(os.path.realpath, files)
            is_run, is_program = bool(_RUNS_ITS_ARGUMENT.fullmatch(name) or not (files or is_program)), False

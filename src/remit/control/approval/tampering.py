"""A grant covers a command's text, and not a script that it calls. This finds the tasks that could change one."""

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
_RUNS_A_FILE_HERE = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile",),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
    **dict.fromkeys(("pytest", "tox", "cargo", "go"), (".",)),
}
_MOST = 5


class Neighbours:
    """An owner's approved tasks, and those under review with them. Worked out once for any number of reviews."""

    def __init__(self, approved: Sequence[Task], offers: Sequence[Offer]) -> None:
        granted = {task.id: (task, task.grant.authority) for task in approved if task.grant}
        granted |= {offer.task.id: (offer.task, offer.authority) for offer in offers}
        self._writers = [(task, held.permissions.write) for task, held in granted.values() if held.permissions.write]
        self._scripts = {
            task.id: (task, found)
            for task, held in (granted.values() if self._writers else ())
            if (found := sorted(set(_scripts_of(task.definition, held.path, held.user_home))))
        }

    def warnings(self, offer: Offer) -> list[str]:
        me, write = offer.task, offer.authority.permissions.write
        _, mine = self._scripts.get(me.id, (me, []))
        found = [
            f"It runs {script}, which the task {writer.name} may change with no review."
            for script in mine
            for writer, paths in self._writers
            if writer.id != me.id and any(covers_path(each, script) for each in paths)
        ]
        found += [
            f"It may change {script}, which the task {caller.name} runs with its own grant."
            for caller, scripts in (self._scripts.values() if write else ())
            for script in scripts
            if caller.id != me.id and any(covers_path(each, script) for each in write)
        ]
        return found[:_MOST]


def _scripts_of(definition: Definition, path: str, user_home: str) -> Iterator[str]:
    """The files that the command seems to run: each program, and what is given to an interpreter."""
    commands = [
        each.command
        for each in (definition.precheck, definition.work, definition.verify)
        if isinstance(each, ShellWork)
    ]
    is_run = is_program = True
    for word in _WORD.findall("\n".join(each if isinstance(each, str) else " ".join(each) for each in commands)):
        if word in _SEPARATORS:
            is_run = is_program = True
        elif is_run and not word.startswith("-") and "=" not in word:
            word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: user_home, word)
            name = os.path.basename(word)
            on_path = [os.path.join(folder, word) for folder in path.split(":")] if is_program and name == word else []
            named = [] if word == "." else [word, *on_path]
            candidates = [os.path.join(definition.workspace, each) for each in named]
            files = [each for each in candidates if os.path.isfile(each) or (each == candidates[0] and name != word)]
            files += filter(os.path.exists, (f"{definition.workspace}/{x}" for x in _RUNS_A_FILE_HERE.get(name, ())))
            yield from map(os.path.realpath, files)
            is_run, is_program = bool(_RUNS_ITS_ARGUMENT.fullmatch(name) or not (files or is_program)), False

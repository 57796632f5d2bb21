"""Finds the task of a crontab line that has a credential, on which no mark may depend."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from remit.importers.job import Job, mark_of

_REFERENCE = re.compile(r"\$(\{?)\w+_SECRET(?:_\d+)?\b")
_RENAMING = re.compile(r'export \w+=\\"\$\w+\\"; ')


class Likeness(NamedTuple):
    """What a task does, whatever it and its secrets are called. The closest comes first."""

    with_values: str
    without_values: str
    line: str


def likeness_of(keys: Mapping[str, Any], value_of: Callable[[str], str]) -> Likeness:
    def text(secrets: list[str]) -> str:
        rest = {**keys, "description": None, "permissions": {**keys["permissions"], "secrets": secrets}}
        return json.dumps(rest, sort_keys=True)

    digests = {name: mark_of(value_of(name)) for name in keys["permissions"]["secrets"]}
    return Likeness(
        mark_of(re.sub(r"\w+", lambda word: digests.get(word[0], word[0]), text(sorted(digests.values())))),
        mark_of(unnamed(text([]))),
        mark_of(unnamed(json.dumps([keys.get("schedule"), keys.get("shell")]))),
    )


def unnamed(keys: str) -> str:
    """Some keys as JSON, without the names that an import chose for their secrets."""
    return _REFERENCE.sub(r"$\1SECRET", _RENAMING.sub("", keys))


def recognise(jobs: Sequence[Job], doing: Callable[[Job], Likeness | None], tasks: Mapping[str, Likeness]) -> None:
    """Gives each job the mark of the task that is most like it. `tasks` is by mark."""
    sought = {id(job): likeness for job in jobs if (likeness := doing(job))}
    free, matched = dict(tasks), {}
    for closeness in range(len(Likeness._fields)):
        alike: dict[str, dict[str, None]] = defaultdict(dict)
        for mark, likeness in free.items():
            alike[likeness[closeness]][mark] = None
        choices = [(job, alike[sought[id(job)][closeness]]) for job in jobs if id(job) in sought]
        for job, marks in sorted(choices, key=lambda choice: choice[0].mark not in choice[1]):
            if marks:
                matched[id(job)] = mark = job.mark if job.mark in marks else next(iter(marks))
                del marks[mark], free[mark], sought[id(job)]
    claimed = set(matched.values())
    in_use = {*tasks, *(job.mark for job in jobs)}
    for job in jobs:
        if id(job) in matched:
            job.mark = matched[id(job)]
        elif job.mark in claimed:
            while job.mark in in_use:
                job.mark = mark_of(job.mark)
            in_use.add(job.mark)

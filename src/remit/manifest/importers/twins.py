"""Crontab lines that differ only in a credential. No mark may depend on one, so their values tell them apart."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from remit.manifest.importers.job import Job, mark_of


def by_value(keys: Mapping[str, Any], value_of: Callable[[str], str]) -> str:
    """What a task does, whatever it and its secrets are called."""
    digests = {name: mark_of(value_of(name)) for name in keys["permissions"]["secrets"]}
    rest = {**keys, "description": None, "permissions": {**keys["permissions"], "secrets": sorted(digests.values())}}
    return mark_of(re.sub(r"\w+", lambda word: digests.get(word[0], word[0]), json.dumps(rest, sort_keys=True)))


def recognise(jobs: Sequence[Job], doing: Callable[[Job], str | None], tasks: Mapping[str, str]) -> None:
    """Gives each job the mark of the task that does what it does. `tasks` holds that, `by_value`, for each mark."""
    free, matched = {does: mark for mark, does in tasks.items()}, {}
    for job in jobs:
        if (does := doing(job)) in free:
            mark = free.pop(does)
            matched[id(job)] = job.mark if tasks.get(job.mark) == does else mark
    claimed = set(matched.values())
    in_use = {*tasks, *(job.mark for job in jobs)}
    for job in jobs:
        if id(job) in matched:
            job.mark = matched[id(job)]
        elif job.mark in claimed:
            while job.mark in in_use:
                job.mark = mark_of(job.mark)
            in_use.add(job.mark)

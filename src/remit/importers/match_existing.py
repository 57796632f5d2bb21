"""Matches crontab lines that hold credentials to the tasks that earlier imports made of them.

An import id must not depend on a credential, so it cannot tell apart lines that differ only in one. Such lines are
matched by comparing fingerprints, which are never stored.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from remit.importers.job import SourceJob, short_hash

_SECRET_REFERENCE = re.compile(r"\$(\{?)\w+_SECRET(?:_\d+)?\b")
_SECRET_EXPORT = re.compile(r'export \w+=\\"\$\w+\\"; ')


class TaskFingerprints(NamedTuple):
    """Three hashes of what a task does, whatever it and its secrets are called. The strictest comes first."""

    with_values: str
    """The hash of all its keys but the description, with its secrets' values."""
    without_values: str
    """The same hash without the secrets' values."""
    line: str
    """The hash of only its schedule and its command."""


def fingerprint_task(keys: Mapping[str, Any], value_of: Callable[[str], str]) -> TaskFingerprints:
    """Return the fingerprints of a definition's keys. `value_of` gives a secret's value by its name."""

    def as_json(secrets: list[str]) -> str:
        rest = {**keys, "description": None, "permissions": {**keys["permissions"], "secrets": secrets}}
        return json.dumps(rest, sort_keys=True)

    digests = {name: short_hash(value_of(name)) for name in keys["permissions"]["secrets"]}
    return TaskFingerprints(
        short_hash(re.sub(r"\w+", lambda word: digests.get(word[0], word[0]), as_json(sorted(digests.values())))),
        short_hash(strip_secret_names(as_json([]))),
        short_hash(strip_secret_names(json.dumps([keys.get("schedule"), keys.get("shell")]))),
    )


def strip_secret_names(keys_json: str) -> str:
    """Remove from the JSON text of some keys the names that an import chose for their secrets."""
    return _SECRET_REFERENCE.sub(r"$\1SECRET", _SECRET_EXPORT.sub("", keys_json))


def match_jobs_to_tasks(
    jobs: Sequence[SourceJob],
    fingerprints_of_job: Callable[[SourceJob], TaskFingerprints | None],
    tasks: Mapping[str, TaskFingerprints],
) -> None:
    """Give each job the import id of the task that is most like it. `tasks` is keyed by import id.

    Each task goes to at most one job. A job without a match gets a new id if its own went to another job.
    """
    unmatched = {id(job): fingerprints for job in jobs if (fingerprints := fingerprints_of_job(job))}
    free_tasks, matched = dict(tasks), {}
    for level in range(len(TaskFingerprints._fields)):
        ids_by_hash: dict[str, dict[str, None]] = defaultdict(dict)
        for import_id, fingerprints in free_tasks.items():
            ids_by_hash[fingerprints[level]][import_id] = None
        choices = [(job, ids_by_hash[unmatched[id(job)][level]]) for job in jobs if id(job) in unmatched]
        for job, import_ids in sorted(choices, key=lambda choice: choice[0].import_id not in choice[1]):
            if import_ids:
                matched[id(job)] = import_id = job.import_id if job.import_id in import_ids else next(iter(import_ids))
                del import_ids[import_id], free_tasks[import_id], unmatched[id(job)]
    claimed = set(matched.values())
    in_use = {*tasks, *(job.import_id for job in jobs)}
    for job in jobs:
        if id(job) in matched:
            job.import_id = matched[id(job)]
        elif job.import_id in claimed:
            while job.import_id in in_use:
                job.import_id = short_hash(job.import_id)
            in_use.add(job.import_id)

"""Chooses the task name for each imported job, and completes the job's manifest keys."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from remit.importers.job import SourceJob, without_credential
from remit.model.ids import is_id
from remit.model.limits import DESCRIPTION_CHARS

_IMPORT_ID = re.compile(r"Imported from [\w-]+ \(job ([0-9a-f]{12})\)")
_MARK = re.compile(r"Imported(?= from [\w-]+ \(job )")
_SCHEDULE_OPTIONS = ("grace", "jitter")


def find_import_id(description: str | None) -> str | None:
    """Return the import id that `build_task_keys` wrote in a task's description, if any."""
    return match[1] if (match := _IMPORT_ID.search(description or "")) else None


def choose_task_names(jobs: Sequence[SourceJob], imported: Mapping[str, str], taken: Collection[str]) -> dict[str, str]:
    """Return a task name for each import id, including the names of those `imported` before.

    A job whose preferred name is `taken` or contested gets its id appended, so no name depends on the jobs' order.
    """
    names = dict(imported)
    name_counts = Counter(job.name for job in jobs if job.import_id not in names)
    for job in jobs:
        is_free = name_counts[job.name] == 1 and job.name not in taken and not is_id(job.name)
        names.setdefault(job.import_id, job.name if is_free else f"{job.name[:51]}-{job.import_id}")
    return names


def build_task_keys(job: SourceJob, origin: str, parent: str | None, channels: Collection[str]) -> dict[str, Any]:
    """Return the job's keys with its description, its parent and its channel filled in. It may add notes to the job.

    A held job loses its trigger. `origin` is the format's name, `parent` is the name of the task that the job follows,
    and `channels` are the configured channels in lower case.
    """
    keys: dict[str, Any] = {"description": ""} | job.keys
    sentences = [f"Imported from {origin} (job {job.import_id})."]
    if job.hold_reasons:
        schedule, after = keys.pop("schedule", None), keys.pop("after", None)
        keys = {key: value for key, value in keys.items() if key not in _SCHEDULE_OPTIONS}
        old_trigger = (
            f"Its schedule was {schedule}." if schedule else f"It followed {parent}." if after and parent else ""
        )
        sentences += [f"It runs only by hand: {'; '.join(job.hold_reasons)}.", old_trigger]
    elif parent:
        keys["after"] = {"task": parent} | keys["after"]
    footer = " ".join(filter(None, sentences))[: DESCRIPTION_CHARS // 2]
    description, chars_left = without_credential(keys["description"]), DESCRIPTION_CHARS - len(footer) - 1
    if description != keys["description"] or len(description) > chars_left:
        job.note(job.place, "its description is not carried over whole, as it is too long or holds a credential.")
    description = _MARK.sub("imported", description)  # only the footer may be taken for the mark
    keys["description"] = f"{description[:chars_left]}\n{footer}".lstrip()
    if not (destination := job.destination):
        return keys
    if channel := next((name for name in (destination.other_spelling, destination.channel) if name in channels), None):
        keys["notify"] = {"to": [channel]} | job.keys["notify"]
    else:
        advice = f"Add a channel named {destination.channel}, and import again before you approve it."
        job.note(destination.place, f"nothing is sent there yet. {advice}")
    return keys

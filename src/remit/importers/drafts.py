"""A job's name among the tasks that exist, and its keys as they finally are."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from remit.importers.job import Job, without_credential
from remit.model.ids import is_id
from remit.model.limits import DESCRIPTION_CHARS

_MARK = re.compile(r"Imported from [\w-]+ \(job ([0-9a-f]{12})\)")


def mark_in(description: str | None) -> str | None:
    return found[1] if (found := _MARK.search(description or "")) else None


def names_for(jobs: Sequence[Job], imported: Mapping[str, str], taken: Collection[str]) -> dict[str, str]:
    """By mark, with those that were `imported` before. No name depends on the order of the jobs."""
    names = dict(imported)
    wanted = Counter(job.name for job in jobs if job.mark not in names)
    for job in jobs:
        is_free = wanted[job.name] == 1 and job.name not in taken and not is_id(job.name)
        names.setdefault(job.mark, job.name if is_free else f"{job.name[:51]}-{job.mark}")
    return names


def final_keys(job: Job, origin: str, parent: str | None, channels: Collection[str]) -> dict[str, Any]:
    """`parent` is the name of the task that it follows, and `channels` are in lower case."""
    keys: dict[str, Any] = {"description": ""} | job.keys
    said = [f"Imported from {origin} (job {job.mark})."]
    if job.held_for:
        schedule, after = keys.pop("schedule", None), keys.pop("after", None)
        was = f"Its schedule was {schedule}." if schedule else f"It followed {parent}." if after and parent else ""
        said += [f"It runs only by hand: {'; '.join(job.held_for)}.", was]
    elif parent:
        keys["after"] = {"task": parent} | keys["after"]
    ours = " ".join(filter(None, said))[: DESCRIPTION_CHARS // 2]
    own, room = without_credential(keys["description"]), DESCRIPTION_CHARS - len(ours) - 1
    if own != keys["description"] or len(own) > room:
        job.note(job.place, "its description is not carried over whole, as it is too long or holds a credential.")
    keys["description"] = f"{own[:room]}\n{ours}".lstrip()
    if (wanted := job.destination) and wanted.channel in channels:
        keys["notify"] = {"to": [wanted.channel]} | job.keys["notify"]
    elif wanted:
        advice = f"Add [channels.{wanted.channel}] to config.toml, and import again before you approve it."
        job.note(wanted.place, f"nothing is sent there yet. {advice}")
    return keys

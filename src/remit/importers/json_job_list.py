"""What the lists of JSON jobs have in common."""

from typing import Any

from remit.importers.fields import Fields
from remit.importers.job import Job, Unusable, mark_of, slug
from remit.model.errors import BadInput


def listed(document: Any, *signs: str) -> tuple[list[tuple[str, Any]], Fields]:
    """Each job with its place, and what else the file holds. An object with one of the signs is a single job."""
    if isinstance(document, list):
        return [(f"[{index}]", each) for index, each in enumerate(document)], Fields({}, "")
    envelope = Fields(document if isinstance(document, dict) else {}, "")
    if "jobs" in envelope:
        return [(f"jobs[{index}]", each) for index, each in enumerate(envelope.items("jobs"))], envelope
    if "job" in envelope:
        return [("job", envelope.take("job"))], envelope
    if any(sign in envelope for sign in signs):
        return [("job", document)], Fields({}, "")
    raise BadInput("There are no jobs of this format here.")


def identify(job: Job, kind: str, given_id: str, name: str, fields: Fields) -> None:
    if not (given_id or name):
        raise Unusable(fields.at("name"), "is missing.")
    job.name, job.mark = slug(name or given_id), mark_of(kind, given_id or name)

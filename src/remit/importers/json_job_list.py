"""Finds the jobs in a JSON document and names them, for the OpenClaw and openclaw-scheduler formats."""

from typing import Any

from remit.importers.fields import JsonFields
from remit.importers.job import SourceJob, UnusableJob, short_hash, slugify
from remit.model.errors import BadInput


def list_jobs(document: Any, *job_keys: str) -> tuple[list[tuple[str, Any]], JsonFields]:
    """Return each job with its place in the file, and the object around the jobs.

    The document may be a list, an object with `jobs` or `job`, or a single job, known by having one of `job_keys`.
    """
    if isinstance(document, list):
        return [(f"[{index}]", entry) for index, entry in enumerate(document)], JsonFields({}, "")
    envelope = JsonFields(document if isinstance(document, dict) else {}, "")
    if "jobs" in envelope:
        return [(f"jobs[{index}]", entry) for index, entry in enumerate(envelope.items("jobs"))], envelope
    if "job" in envelope:
        return [("job", envelope.raw("job"))], envelope
    if any(key in envelope for key in job_keys):
        return [("job", document)], JsonFields({}, "")
    raise BadInput("There are no jobs of this format here.")


def set_identity(job: SourceJob, format_name: str, given_id: str, name: str, fields: JsonFields) -> None:
    """Set the job's name and import id from its id and name in the old scheduler. It must have one of them."""
    if not (given_id or name):
        raise UnusableJob(fields.place_of("name"), "is missing.")
    job.name, job.import_id = slugify(name or given_id), short_hash(format_name, given_id or name)

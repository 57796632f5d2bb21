"""Imports another scheduler's jobs as drafts. A task that a person has approved, edited or made is never changed."""

from remit.control.importing.import_jobs import import_jobs
from remit.control.importing.report import ImportedJob, ImportReport

__all__ = ["ImportReport", "ImportedJob", "import_jobs"]

"""Other schedulers' jobs as manifest keys, with a note of whatever could not be carried over."""

from remit.importers.formats import FORMATS, Format, format_named
from remit.importers.job import Found, Job, Note

__all__ = ["FORMATS", "Format", "Found", "Job", "Note", "format_named"]

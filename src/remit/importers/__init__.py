"""Converts other schedulers' jobs into manifest keys, with a note of whatever could not be carried over.

`formats.py` lists the formats. Each has a module whose `read` turns a file into jobs, which `job.py` defines. Nothing
here touches the store: `control.importing` makes the draft tasks.
"""

from remit.importers.formats import FORMATS, Format, format_named
from remit.importers.job import Found, Job, Note

__all__ = ["FORMATS", "Format", "Found", "Job", "Note", "format_named"]

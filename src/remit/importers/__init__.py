"""Converts other schedulers' jobs into manifest keys, with a note of whatever could not be carried over.

`formats.py` lists the formats. Each has a module whose `read` turns a file into jobs, which `job.py` defines. Nothing
here touches the store: `control.importing` makes the draft tasks.
"""

from remit.importers.formats import FORMATS, ImportFormat, find_format
from remit.importers.job import ImportNote, ParsedJobs, SourceJob

__all__ = ["FORMATS", "ImportFormat", "ImportNote", "ParsedJobs", "SourceJob", "find_format"]

"""A name that a task had before it was renamed."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class FormerName:
    """A name that a task had, with the task's id and its present name."""

    task_id: str
    name: str
    renamed_at: datetime
    may_be_in_manifest: bool
    """Whether the task came from a manifest, and has not been applied under a later name."""
    present_name: str

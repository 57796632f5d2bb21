"""The state of one task's polling of GitHub."""

from datetime import datetime

from remit.model.fast_dataclass import frozen
from remit.model.loose_json import Json


@frozen
class Poll:
    """When a task next asks GitHub for events, how far it has read, and how the last try went."""

    task_id: str
    since: datetime
    """When the task began to poll. Nothing earlier starts a run."""
    due_at: datetime
    position: Json | None = None
    polled_at: datetime | None = None
    """The time of the last poll that had no error."""
    error: str | None = None

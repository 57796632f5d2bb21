"""What has gone wrong with the messages to a channel."""

from datetime import datetime, timedelta

from remit.model.delivery import Delivery
from remit.model.fast_dataclass import frozen

REPORTED_AFTER = timedelta(minutes=3)
"""How long a channel fails before the inbox says so. Most outages are over by then."""


@frozen
class ChannelTrouble:
    """The messages of one person to one channel that have not arrived."""

    owner: str
    waiting: int
    """How many are still to be sent."""
    dead: int
    failing_since: datetime | None
    """When the first try failed, among those that are still to be sent."""
    latest: Delivery
    """The newest one that has failed."""

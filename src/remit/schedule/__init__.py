"""Parses and describes schedules, and finds their slots: the instants at which a task is due.

Every instant is an aware datetime in UTC. A wall time is a naive datetime, as a zone's clocks show it.
"""

from remit.schedule.base import Schedule, SlotSpan, default_grace
from remit.schedule.instants import parse_instant
from remit.schedule.parse import parse_schedule
from remit.schedule.previews import Preview, preview
from remit.schedule.zones import local_timezone, resolve_timezone

__all__ = [
    "Preview",
    "Schedule",
    "SlotSpan",
    "default_grace",
    "local_timezone",
    "parse_instant",
    "parse_schedule",
    "preview",
    "resolve_timezone",
]

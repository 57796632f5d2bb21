"""The log as JSON, one object a line."""

import json
import logging
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

_TOPICS = {
    "remit.config": "config",
    "remit.scheduler.delivery.sender": "heartbeat",
    "remit.scheduler.delivery.outbox_poller": "delivery",
    "remit.scheduler": "scheduler",
    "remit.api": "http",
    "uvicorn": "http",
}
"""The event of a record that names none, by the start of its logger's name."""


def event(name: str, **fields: Any) -> dict[str, Any]:
    """For a log call's `extra`. The text log takes no notice of it."""
    return {"event": name, "fields": fields}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(self.lines(record))

    def lines(self, record: logging.LogRecord) -> Iterator[str]:
        """A record with `events` stands for several, which are worked out only now, away from whoever logged it."""
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        for each in getattr(record, "events", None) or [self._only_event(record)]:
            whole = {"time": time, "level": record.levelname.lower(), **each}
            yield json.dumps({key: value for key, value in whole.items() if value is not None}, default=str)

    def _only_event(self, record: logging.LogRecord) -> Mapping[str, Any]:
        topic = next((topic for start, topic in _TOPICS.items() if record.name.startswith(start)), "other")
        return {
            "event": getattr(record, "event", topic),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
        }

"""Formats a server's log as JSON, one object a line."""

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
"""The `event` of a record that names none, by the start of its logger's name."""


def event(name: str, **fields: Any) -> dict[str, Any]:
    """Make the `extra` of a log call, which gives the JSON line its event name and fields. The text log ignores it."""
    return {"event": name, "fields": fields}


def log_to_stderr(log_format: str) -> None:
    """Set up the log of one of a server's child processes, as `text` or `json`."""
    logging.basicConfig(format="%(asctime)s  %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    if log_format == "json":
        logging.root.handlers[0].setFormatter(JsonFormatter())
        logging.captureWarnings(True)


class JsonFormatter(logging.Formatter):
    """Writes each record as a line of JSON with its time, level, event and fields."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(self.lines(record))

    def lines(self, record: logging.LogRecord) -> Iterator[str]:
        """Yield a record's lines: one, or one for each item of its `events`, if it has that attribute.

        `events` may be lazy, so that the work is done here and not by the code that logged it.
        """
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        for fields in getattr(record, "events", None) or [self._describe_record(record)]:
            line = {"time": time, "level": record.levelname.lower(), **fields}
            yield json.dumps({key: value for key, value in line.items() if value is not None}, default=str)

    def _describe_record(self, record: logging.LogRecord) -> Mapping[str, Any]:
        topic = next((topic for start, topic in _TOPICS.items() if record.name.startswith(start)), "other")
        return {
            "event": getattr(record, "event", topic),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
        }

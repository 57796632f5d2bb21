"""The one spelling of an instant for programs."""

from datetime import UTC, datetime


def rfc3339(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")

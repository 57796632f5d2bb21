"""Formats amounts of money and points in time as text."""

from datetime import UTC, datetime
from typing import NewType

Instant = NewType("Instant", str)
"""A point in time as RFC 3339 text in UTC, such as `2027-01-02T09:00:00Z`."""


def format_dollars(amount: float) -> str:
    """Write an amount with two decimals, or as many more as a small amount needs: "$1.50", "$0.0042"."""
    whole, fraction = f"{amount:,.{4 if amount >= 0.01 else 6}f}".split(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def format_rfc3339(instant: datetime) -> Instant:
    return Instant(instant.astimezone(UTC).isoformat().replace("+00:00", "Z"))

"""Dollars, as people read them."""

from datetime import UTC, datetime


def dollars(amount: float) -> str:
    whole, fraction = f"{amount:,.{4 if amount >= 0.01 else 6}f}".split(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def rfc3339(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")

"""What all documents are made of."""

from datetime import datetime
from typing import Any

from remit.model.text.formats import rfc3339

Document = dict[str, Any]


def instant(moment: datetime | None) -> str | None:
    return rfc3339(moment) if moment else None

"""Types and helpers that all documents share."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NewType

from remit.model.text.formats import Instant, format_rfc3339

Document = Mapping[str, Any]
"""A document of any kind."""

# Parts of a manifest. Their keys are declared with the manifest's, in pydantic, which commands must not import.
DefinitionJson = NewType("DefinitionJson", dict[str, Any])
PermissionsJson = NewType("PermissionsJson", dict[str, Any])
AfterJson = NewType("AfterJson", dict[str, Any])


def instant(moment: datetime | None) -> Instant | None:
    """Format an optional time as RFC 3339."""
    return format_rfc3339(moment) if moment else None

"""What Remit learns by tracing one unconfined run."""

from collections.abc import Mapping
from typing import Any, Self

from remit.model.access.permissions import Permissions
from remit.model.fast_dataclass import frozen


@frozen
class Learned:
    """The permissions that would let a traced run do the same work in a sandbox, or the reason why there are none.

    A run that did not succeed has no permissions, and may have no obstacle either.
    """

    permissions: Permissions | None = None
    """What to request in place of `unconfined`. The task's secrets are kept in it."""
    obstacle: str | None = None
    """One line on why the job cannot be confined or traced."""
    notes: tuple[str, ...] = ()
    """Sentences on what a person should know before allowing it, such as the credentials that it reads."""

    def to_json(self) -> dict[str, Any]:
        permissions = self.permissions and self.permissions.to_json()
        return {"permissions": permissions, "obstacle": self.obstacle, "notes": list(self.notes)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        permissions = data["permissions"] and Permissions.from_json(data["permissions"])
        return cls(permissions, data["obstacle"], tuple(data["notes"]))

"""The people who own tasks, and the bounds of what each may grant."""

import hashlib
import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath

from remit.model.access.actor import ADMIN_SCOPES, SCHEDULER, Scope
from remit.model.access.hosts import allows_host, format_host_port
from remit.model.access.permissions import KINDS_BY_KEY, PERMISSION_KINDS, Permissions
from remit.model.access.sockets import covers_socket
from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.limits import NAME_CHARS
from remit.model.repository import Repository

NO_WORKSPACE = "/"
"""The workspace of a task that has none. Anyone may use it, as a workspace above the home folder grants nothing."""


def check_person_name(name: str) -> str:
    """Return a valid name in lower case, so that two people cannot differ by case alone. Raises BadInput."""
    if len(name) > NAME_CHARS or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]*", name) or name.lower() == SCHEDULER:
        raise BadInput(f"{name[:80]!r} cannot be a person's name. Use up to {NAME_CHARS} of a-z, 0-9, - _ . and @")
    return name.lower()


@frozen
class Person:
    """Someone who owns tasks: an admin, or a member who may grant only what is within their bounds."""

    name: str
    is_admin: bool = False
    is_first: bool = False
    """Whether this is the first owner, who owns the account that Remit runs as and the keys in its environment."""
    bounds: Permissions = Permissions()
    """The folders, hosts and other rights that an admin has given them. An admin needs none."""
    disabled_at: datetime | None = None

    @property
    def scopes(self) -> frozenset[Scope]:
        return frozenset(Scope) - (frozenset() if self.is_admin else ADMIN_SCOPES)

    @property
    def role(self) -> str:
        return "disabled" if self.disabled_at else "admin" if self.is_admin else "member"

    @property
    def digest(self) -> str:
        """A digest of what they may grant, by which a form can tell that someone has changed it meanwhile."""
        return hashlib.sha256(json.dumps([self.is_admin, self.bounds.to_json()], sort_keys=True).encode()).hexdigest()

    def describe_bounds(self) -> str:
        return "anything" if self.is_admin else ", ".join(self.bounds.in_words()) or "no folder and no host"

    def may_grant_path(self, path: str, *, write: bool) -> bool:
        bounds = self.bounds.write if write else (*self.bounds.read, *self.bounds.write)
        return self.is_admin or any(PurePosixPath(path).is_relative_to(bound) for bound in bounds)

    def may_grant_socket(self, path: str) -> bool:
        return self.is_admin or any(covers_socket(bound, path) for bound in self.bounds.sockets)

    def may_work_in(self, workspace: str) -> bool:
        return workspace == NO_WORKSPACE or self.may_grant_path(workspace, write=False)

    def list_beyond_bounds(
        self, permissions: Permissions, workspace: str, repository: Repository | None = None
    ) -> list[str]:
        """List, in words, what this person may not grant of these permissions, this workspace and this repository."""
        cloning = self.explain_clone_beyond_bounds(repository) if repository else None
        return (
            []
            if self.is_admin
            else [*self._find_permissions_beyond_bounds(permissions, workspace), *filter(None, [cloning])]
        )

    def explain_clone_beyond_bounds(self, repository: Repository) -> str | None:
        """Say in words why this person may not clone a repository, or return None if they may.

        On GitHub the limit is their own access there, which is checked before each run.
        """
        if self.is_admin or repository.on_github:
            return None
        if repository.is_local:
            return None if self.may_grant_path(repository.source, write=False) else f"cloning {repository.source}"
        if not repository.is_on_the_web:
            return "cloning by anything but https or http"  # ssh would use the account's own keys
        host, port = repository.address
        return None if allows_host(self.bounds.network, host, port) else f"cloning from {format_host_port(host, port)}"

    def _find_permissions_beyond_bounds(self, permissions: Permissions, workspace: str) -> Iterator[str]:
        if permissions.unconfined:
            yield "running unconfined"
        if not self.may_work_in(workspace):
            yield f"working in {workspace}"
        for kind in PERMISSION_KINDS:
            for entry in permissions.get_entries(kind):
                if kind.beyond_bounds and not self.bounds.covers(KINDS_BY_KEY[kind.setup_key or kind.key], entry):
                    yield kind.beyond_bounds.format(kind.describe_entry(entry))
        # A server runs outside the sandbox, with all of the account's rights.
        yield from (f"the MCP tool {tool}" for tool in permissions.server_tools)

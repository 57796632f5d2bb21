"""Checks that a task can use the `permissions.github` that it asks for."""

from dataclasses import replace

from remit.manifest.errors import KeyFault
from remit.manifest.keys import TaskKeys
from remit.model.access.github_rights import READ
from remit.model.access.permissions import Permissions
from remit.model.repository import Repository


def fit_github_rights(own: TaskKeys, repository: Repository | None, permissions: Permissions) -> Permissions:
    """Drop the rights that are defaults meant for other tasks. Raises KeyFault for those that are the task's own."""
    written = own.permissions and own.permissions.github
    if permissions.github and not (repository and repository.on_github):
        if written:
            raise KeyFault(("permissions", "github"), "needs a `repository` that is written as github:owner/name.")
        return replace(permissions, github=())
    if READ in permissions.github and permissions.tools is None:
        if written and written.read:
            raise KeyFault(("permissions", "github", "read"), "gives tools to an agent, so it needs a `prompt`.")
        return replace(permissions, github=tuple(entry for entry in permissions.github if entry != READ))
    return permissions

"""A person's approval of one revision, and how they widen or narrow it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, Self

from remit.model.access.credential_hosts import add_credential_hosts, flatten_credentials
from remit.model.access.hosts import ANY
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.permissions import (
    PERMISSION_KINDS,
    PermissionFields,
    Permissions,
    Right,
    covers_path,
    is_pattern,
    order_kinds,
)
from remit.model.errors import BadInput
from remit.model.fast_dataclass import fast_construct, frozen
from remit.model.request import Authority

LISTING_ORDER = order_kinds(
    "read", "write", "network", "sockets", "listen", "secrets", "credentials", "tools", "delete", "pull_request"
)
"""The kinds of permission, in the order in which rights are listed for a person."""


@frozen
class Grant:
    """A person's approval of one revision of a task. The model and limits that it approves are that revision's."""

    id: str
    revision: int
    authority: Authority
    grantor: str
    granted_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None
    run_id: str | None = None
    """The only run that it allows, if it was given to learn or for a trial. Such a grant is never a task's own."""

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


@frozen
class Rights(PermissionFields):
    """Rights to add to a grant, or to take from it."""

    tools: tuple[str, ...] = ()

    @classmethod
    def from_rights(cls, rights: Collection[Right]) -> Self:
        """Group single rights by their kind. A right whose kind is no permission, such as `signal`, is left out."""
        return cls.from_keys(
            {kind.key: [right.target for right in rights if right.kind == kind.name] for kind in PERMISSION_KINDS}
        )

    @classmethod
    def from_keys(cls, values: Mapping[str, Any]) -> Self:
        """Make rights from a value for each kind's key: a list, a map of credentials, or for a switch anything true.

        Keys may be missing.
        """
        values = {
            key: flatten_credentials(value) if isinstance(value, dict) else value for key, value in values.items()
        }
        fields = {
            kind.key: bool(values.get(kind.key)) if kind.is_switch else tuple(values.get(kind.key, ()))
            for kind in PERMISSION_KINDS
        }
        return fast_construct(cls, fields)


def list_rights(permissions: Permissions) -> list[Right]:
    """Return permissions as a flat list of single rights, in the order in which a person is shown them."""
    return [Right(kind.name, entry) for kind in LISTING_ORDER for entry in permissions.get_entries(kind)]


def remove_rights(permissions: Permissions, rights: Collection[Right]) -> Permissions:
    """Return the permissions less exactly these rights, whatever else would cover them."""
    left = replace(
        permissions, **vars(Rights.from_rights([right for right in list_rights(permissions) if right not in rights]))
    )
    return replace(left, tools=None) if permissions.tools is None else left


def describe_right(right: Right) -> str:
    return " ".join(filter(None, right))


def amend_permissions(permissions: Permissions, allow: Rights, deny: Rights) -> Permissions:
    """Return the permissions widened by `allow` and narrowed by `deny`. Raises BadInput if that cannot be done."""
    changed_kinds = [kind for kind in PERMISSION_KINDS if allow.get_entries(kind) or deny.get_entries(kind)]
    if permissions.unconfined and any(kind.is_sandbox_limit for kind in changed_kinds):
        raise BadInput(
            "an unconfined task has no paths or network, nor any other limit of the sandbox, to allow or deny. "
            "Change its definition instead."
        )
    changes: dict[str, Any] = {}
    for kind in changed_kinds:
        if kind.agents_only and permissions.tools is None:
            raise BadInput(kind.agents_only)
        held, allowed, denied = (source.get_entries(kind) for source in (permissions, allow, deny))
        changes[kind.key] = (
            not denied if kind.is_switch else kind.normalize(_amend_entries(kind, held, allowed, denied))
        )
    return replace(permissions, **changes) if changes else permissions


def reach_credential_hosts(permissions: Permissions, added: Rights) -> Permissions:
    """Return the permissions with the hosts of the credentials that a person has just added, as a manifest would."""
    return replace(
        permissions,
        network=add_credential_hosts(permissions.network, added.credentials),
        setup_network=add_credential_hosts(permissions.setup_network, added.setup_credentials),
    )


def _amend_entries(
    kind: PermissionKind, held: tuple[str, ...], allowed: tuple[str, ...], denied: tuple[str, ...]
) -> Iterable[str]:
    if kind.value_type is ValueType.HOSTS and ANY in denied:
        return allowed  # all that was held goes, so that single hosts can be allowed in its place
    kept = {*held, *allowed} - {*denied}
    if kind.value_type is ValueType.PATHS:
        # A path that is granted by name cannot become a link, so a pattern that matches it takes its place.
        patterns = list(filter(is_pattern, allowed))
        kept -= {path for path in held if any(path != pattern and covers_path(pattern, path) for pattern in patterns)}
    for entry in denied:
        if kind.is_path and (wider := next((path for path in sorted(kept) if kind.covers(path, entry)), None)):
            raise BadInput(f"{entry} lies inside {wider}, which stays granted. Deny that, and allow what is needed.")
        if entry not in held:
            raise BadInput(f"{entry} is not among the {kind.plural} ({', '.join(held) or 'there are none'}).")
    return kept

"""Intersects an earlier and a later grant, so that restoring a backup gives back no right that was taken away since."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from remit.model.access.permission_kind import PermissionKind
from remit.model.access.permissions import KINDS_BY_KEY, PERMISSION_KINDS, Permissions, Right
from remit.model.definition import Definition
from remit.model.grants.carried_rights import RightCoverage, compute_denied_rights, start_from_grant
from remit.model.grants.grant import Grant


def intersect_permissions(one: Permissions, other: Permissions, user_home: str = "") -> Permissions:
    """Return the rights that both give. The result equals `one` if `other` gives all that `one` does."""
    changes: dict[str, Any] = {}
    for kind in PERMISSION_KINDS:
        if kind.is_sandbox_limit and (one.unconfined or other.unconfined):
            continue  # an unconfined definition cannot be given a sandbox's rights
        entries = _intersect_entries(kind, one, other, RightCoverage(user_home))
        if set(entries) != set(one.get_entries(kind)):
            changes[kind.key] = bool(entries) if kind.is_switch else kind.normalize(entries)
    return replace(one, **changes)


def _intersect_entries(
    kind: PermissionKind, one: Permissions, other: Permissions, coverage: RightCoverage
) -> list[str]:
    def covers(held: str, entry: str) -> bool:
        return held == entry or coverage.covers(Right(kind.name, held), Right(kind.name, entry))

    if not kind.implied_by:
        return _intersect(one.get_entries(kind), other.get_entries(kind), covers)
    wider_kind = KINDS_BY_KEY[kind.implied_by]
    common = _intersect(one.get_entries(kind), (*other.get_entries(kind), *other.get_entries(wider_kind)), covers)
    # A folder that has lost only the right to be written can still be read.
    demoted = _intersect(one.get_entries(wider_kind), other.get_entries(kind), covers)
    still_wider = _intersect_entries(wider_kind, one, other, coverage)
    return [*common, *(entry for entry in demoted if not any(covers(held, entry) for held in still_wider))]


def intersect_grants(earlier: Grant, approved: Definition, later: Grant) -> Grant:
    """Return the earlier grant, less the rights, the accepted refusals and the time that the later one does not give.

    `approved` is the definition of the earlier grant's revision.
    """
    held, user_home = earlier.authority.permissions, earlier.authority.user_home
    permissions, denied = intersect_permissions(held, later.authority.permissions, user_home), earlier.authority.denied
    if permissions != held:
        denied = compute_denied_rights(
            start_from_grant(earlier, approved), permissions, approved.permissions, user_home
        )
    denied += tuple(right for right in later.authority.denied if right not in denied)
    authority = replace(
        earlier.authority,
        permissions=permissions,
        denied=denied,
        server_tools=tuple(tool for tool in earlier.authority.server_tools if tool.name in permissions.server_tools),
        ignored=tuple(target for target in earlier.authority.ignored if target in later.authority.ignored),
    )
    expires_at = min(filter(None, (earlier.expires_at, later.expires_at)), default=None)
    return replace(earlier, authority=authority, expires_at=expires_at)


def has_same_terms(one: Definition, other: Definition) -> bool:
    """Whether two definitions differ only in their rights, and not in what runs, when, where or within what limits."""
    if one.permissions.unconfined and not other.permissions.unconfined:
        return False
    may_differ = {name: getattr(one, name) for name in ("permissions", "description", "artifacts", "ignore")}
    return replace(other, **may_differ) == one


def has_same_addresses(earlier: Grant, later: Grant) -> bool:
    """Whether the earlier grant sends keys only where the later one does. The keys of today were set for that."""
    pins = (
        (authority.providers, authority.github, authority.agent and authority.agent.gateway)
        for authority in (earlier.authority, later.authority)
    )
    return all(then == now or not now for then, now in zip(*pins, strict=True))


def _intersect(one: Sequence[str], other: Sequence[str], covers: Callable[[str, str], bool]) -> list[str]:
    """Return the entries of `one` that `other` covers, and in place of the rest, the parts of them that `other` has."""
    kept = [entry for entry in one if any(covers(held, entry) for held in other)]
    lost = [entry for entry in one if entry not in kept]
    return [*kept, *(entry for entry in other if entry not in kept and any(covers(held, entry) for held in lost))]

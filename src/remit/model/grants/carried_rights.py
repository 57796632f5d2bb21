"""How what a person added to a grant, or took from it, is carried to the task's next grant."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from remit.model.access.hosts import ANY
from remit.model.access.permission_kind import Holds
from remit.model.access.permissions import KINDS_BY_NAME, PERMISSION_KINDS, Permissions, Right, covers_path
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.grants.grant import Grant, Rights, amend, rights_in, without

_PATH_KINDS = {kind.name for kind in PERMISSION_KINDS if kind.is_path}
_SANDBOX_KINDS = {kind.name for kind in PERMISSION_KINDS if kind.is_sandbox_limit}

Check = Callable[[Permissions, Right], None]
"""Raises BadInput if the right, which is among those permissions, cannot be granted."""


@dataclass(frozen=True)
class Carried:
    """What a task's next grant starts from."""

    permissions: Permissions
    ignored: tuple[str, ...]
    denied: tuple[Right, ...] = ()
    """All that has been taken away and not given back, whether or not it is still requested."""
    dropped: dict[Right, str] = field(default_factory=dict)
    """The additions that are not carried, each with the reason."""
    regained: dict[Right, str] = field(default_factory=dict)
    """The denied rights that this revision gets all the same, each with the reason."""


@dataclass(frozen=True)
class Coverage:
    """Which rights take in which, for the person with this home folder."""

    user_home: str

    def takes_in(self, wider: Right, right: Right) -> bool:
        """Whether holding `wider` gives all that `right` does."""
        kind, wider_kind = KINDS_BY_NAME[right.kind], KINDS_BY_NAME[wider.kind]
        if wider_kind.key not in (kind.key, kind.implied_by) or not kind.covers(wider.target, right.target):
            return False
        # Granting the home folder, or one above it, does not grant the home's hidden entries.
        is_hidden = kind.holds is Holds.PATHS and right.target.startswith(f"{self.user_home}/.")
        return not (is_hidden and covers_path(wider.target, self.user_home))

    def lacking(self, rights: Iterable[Right], held: Collection[Right]) -> list[Right]:
        return [each for each in rights if each not in held and not any(self.takes_in(one, each) for one in held)]

    def conflicts(self, right: Right, denied: Collection[Right], held: Collection[Right]) -> bool:
        """Whether granting it would give back any of what was denied."""
        # `any`, or something of which a part is held, was denied for being too wide. Its other parts were not.
        whole = (
            each for each in denied if each != Right("host", ANY) and not any(self.takes_in(each, one) for one in held)
        )
        return any(self.takes_in(right, each) for each in denied) or any(
            each.kind == right.kind and self.takes_in(each, right) for each in whole
        )


def as_requested(definition: Definition) -> Carried:
    return Carried(definition.permissions, definition.ignore)


def as_granted(grant: Grant, approved: Definition) -> Carried:
    """`approved` is the definition of the grant's revision."""
    authority = grant.authority
    coverage, held = Coverage(authority.user_home), rights_in(authority.permissions)
    withheld = coverage.lacking(rights_in(approved.permissions), held)
    # What was left out only for an earlier denial is not one more.
    taken = (each for each in withheld if not coverage.conflicts(each, authority.denied, held))
    return Carried(authority.permissions, authority.ignored, (*authority.denied, *taken))


def stating(definition: Definition, carried: Carried) -> Definition:
    """The definition that requests exactly that."""
    return replace(definition, permissions=carried.permissions, ignore=carried.ignored)


def carry(last: Grant, approved: Definition, new: Definition, check: Check, *, has_fixed_tools: bool) -> Carried:
    """What `new` requests, widened and narrowed as the last grant, of `approved`, was."""
    coverage, held = Coverage(last.authority.user_home), rights_in(last.authority.permissions)
    denied = as_granted(last, approved).denied
    denied = tuple(dict.fromkeys([*denied, *(_moved(each, approved, new) for each in denied)]))
    regained = _regained(denied, approved, new, coverage, has_fixed_tools=has_fixed_tools)
    asked, asked_before = rights_in(new.permissions), rights_in(approved.permissions)
    moved = [_moved(each, approved, new) for each in held if each in asked_before]
    withheld = [
        each
        for each in coverage.lacking(asked, [*held, *moved])
        if coverage.conflicts(each, denied, held) and not (each.kind == "tool" and each in regained)
    ]
    permissions, dropped = without(new.permissions, withheld), {}
    for right in coverage.lacking(held, rights_in(permissions)):
        # What stands in for a wider request is a narrowing, and so outlasts even a revocation.
        stands_in = any(coverage.takes_in(each, right) for each in withheld)
        if (right in asked_before and not stands_in) or (permissions.unconfined and right.kind in _SANDBOX_KINDS):
            continue
        try:
            if not stands_in:
                _require_same_purpose(right, last, approved, new)
            check(wider := amend(permissions, Rights.of([right]), Rights()), right)
            permissions = wider
        except BadInput as error:
            if error.code == "bad-config":  # which says nothing about the right
                raise
            dropped[right] = error.message
    return Carried(permissions, _ignored(last, approved, new), denied, dropped, regained)


def denied_after(carried: Carried, granted: Permissions, requested: Permissions, user_home: str) -> tuple[Right, ...]:
    """What a new grant is to record as denied, once a person has made `granted` out of `carried`."""
    asked, before = rights_in(requested), rights_in(carried.permissions)
    lacking = Coverage(user_home).lacking
    withheld_before = lacking(asked, before)
    taken = (each for each in asked if each not in withheld_before)
    return tuple(lacking(dict.fromkeys([*carried.denied, *taken]), rights_in(granted)))


def _ignored(last: Grant, approved: Definition, new: Definition) -> tuple[str, ...]:
    held, asked_before = set(last.authority.ignored), set(approved.ignore)
    return tuple(sorted((held - asked_before) | (set(new.ignore) - (asked_before - held))))


def _moved(right: Right, approved: Definition, new: Definition) -> Right:
    """The same place in the new workspace, for a path in the old one."""
    is_in_workspace = right.kind in _PATH_KINDS and covers_path(approved.workspace, right.target)
    if not is_in_workspace or approved.repository or new.repository:
        return right
    relative = PurePosixPath(right.target).relative_to(approved.workspace)
    return Right(right.kind, str(PurePosixPath(new.workspace, relative)))


def _require_same_purpose(right: Right, last: Grant, approved: Definition, new: Definition) -> None:
    if last.revoked_at:
        raise BadInput("that grant was revoked.")
    old, now = approved.workspace, new.workspace
    has_left = not (covers_path(old, now) or covers_path(now, old))
    if right.kind in _PATH_KINDS and has_left and covers_path(old, right.target):
        raise BadInput(f"it lies in {old}, which is no longer the workspace.")
    sources = {each.repository and each.repository.source for each in (approved, new)}
    if right.kind == "pull-request" and len(sources) > 1:
        raise BadInput("it was for another repository.")


def _regained(
    denied: Collection[Right], approved: Definition, new: Definition, coverage: Coverage, *, has_fixed_tools: bool
) -> dict[Right, str]:
    regained = {}
    fixed_tools = set(new.permissions.tools or ()) - {"ask"} if has_fixed_tools else set()
    is_in_a_new_place = new.workspace != approved.workspace and not covers_path(new.workspace, coverage.user_home)
    for right in denied:
        if new.permissions.unconfined and right.kind in _SANDBOX_KINDS:
            regained[right] = "it is unconfined."
        elif right.kind == "tool" and right.target in fixed_tools:
            regained[right] = "a coding agent's tools cannot be taken away."
        elif is_in_a_new_place and coverage.takes_in(Right("read", new.workspace), right):
            regained[right] = "it lies in the new workspace."
    return regained

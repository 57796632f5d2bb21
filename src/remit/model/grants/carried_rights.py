"""Carries what a person added to a grant, or took from it, over to the task's next grant."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import field, replace
from pathlib import PurePosixPath

from remit.model.access.hosts import ANY
from remit.model.access.permission_kind import ValueType
from remit.model.access.permissions import (
    AGENT_TOOLS,
    KINDS_BY_NAME,
    PERMISSION_KINDS,
    SETUP_HOST,
    Permissions,
    Right,
    covers_path,
)
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.grants.grant import Grant, Rights, amend_permissions, list_rights, remove_rights

_PATH_KINDS = {kind.name for kind in PERMISSION_KINDS if kind.is_path}
_SANDBOX_KINDS = {kind.name for kind in PERMISSION_KINDS if kind.is_sandbox_limit}

RightCheck = Callable[[Permissions, Right], None]
"""A function that raises BadInput if the right, which is among those permissions, cannot be granted."""


@frozen
class CarriedRights:
    """The permissions and accepted refusals that a task's next grant starts from."""

    permissions: Permissions
    ignored: tuple[str, ...]
    denied: tuple[Right, ...] = ()
    """All that has been taken away and not given back, whether or not it is still requested."""
    dropped: dict[Right, str] = field(default_factory=dict)
    """The additions that are not carried, each with the reason."""
    regained: dict[Right, str] = field(default_factory=dict)
    """The denied rights that this revision gets all the same, each with the reason."""


@frozen
class RightCoverage:
    """Decides which rights cover which, for the person with this home folder."""

    user_home: str

    def covers(self, wider: Right, right: Right) -> bool:
        """Whether holding `wider` gives all that `right` does."""
        kind, wider_kind = KINDS_BY_NAME[right.kind], KINDS_BY_NAME[wider.kind]
        if wider_kind.key not in (kind.key, kind.implied_by) or not kind.covers(wider.target, right.target):
            return False
        # Granting the home folder, or one above it, does not grant the home's hidden entries.
        is_hidden = kind.value_type is ValueType.PATHS and right.target.startswith(f"{self.user_home}/.")
        return not (is_hidden and covers_path(wider.target, self.user_home))

    def find_uncovered(self, rights: Iterable[Right], held: Collection[Right]) -> list[Right]:
        """Return those of the rights that nothing in `held` covers."""
        return [right for right in rights if right not in held and not any(self.covers(wider, right) for wider in held)]

    def has_conflict(self, right: Right, denied: Collection[Right], held: Collection[Right]) -> bool:
        """Whether granting a right would give back any of what was denied."""
        # `any`, or something of which a part is held, was denied for being too wide. Its other parts were not.
        wholly_denied = (
            denial
            for denial in denied
            if denial not in (Right("host", ANY), Right(SETUP_HOST, ANY))
            and not any(self.covers(denial, kept) for kept in held)
        )
        return any(self.covers(right, denial) for denial in denied) or any(
            denial.kind == right.kind and self.covers(denial, right) for denial in wholly_denied
        )


def start_from_request(definition: Definition) -> CarriedRights:
    """Return the starting point that is exactly what a definition requests."""
    return CarriedRights(definition.permissions, definition.ignore)


def start_from_grant(grant: Grant, approved: Definition) -> CarriedRights:
    """Return the starting point that is exactly what a grant allows. `approved` is its revision's definition."""
    authority = grant.authority
    coverage, held = RightCoverage(authority.user_home), list_rights(authority.permissions)
    withheld = coverage.find_uncovered(list_rights(approved.permissions), held)
    # What was left out only for an earlier denial is not one more.
    taken = (right for right in withheld if not coverage.has_conflict(right, authority.denied, held))
    return CarriedRights(authority.permissions, authority.ignored, (*authority.denied, *taken))


def restate_definition(definition: Definition, carried: CarriedRights) -> Definition:
    """Return the definition, changed to request exactly the carried permissions and accepted refusals."""
    return replace(definition, permissions=carried.permissions, ignore=carried.ignored)


def carry_rights(
    last: Grant, approved: Definition, new: Definition, check: RightCheck, *, has_fixed_tools: bool
) -> CarriedRights:
    """Return what the `new` definition requests, widened and narrowed as the `last` grant was.

    `approved` is the definition that the last grant was for. `has_fixed_tools` is for a coding agent, whose tools
    cannot be taken away.
    """
    coverage, held = RightCoverage(last.authority.user_home), list_rights(last.authority.permissions)
    denied = start_from_grant(last, approved).denied
    denied = tuple(dict.fromkeys([*denied, *(_move_to_new_workspace(other, approved, new) for other in denied)]))
    regained = _find_regained(denied, approved, new, coverage, has_fixed_tools=has_fixed_tools)
    requested, requested_before = list_rights(new.permissions), list_rights(approved.permissions)
    moved = [_move_to_new_workspace(other, approved, new) for other in held if other in requested_before]
    withheld = [
        other
        for other in coverage.find_uncovered(requested, [*held, *moved])
        if coverage.has_conflict(other, denied, held) and not (other.kind == "tool" and other in regained)
    ]
    permissions, dropped = remove_rights(new.permissions, withheld), {}
    for right in coverage.find_uncovered(held, list_rights(permissions)):
        # What stands in for a wider request is a narrowing, and so outlasts even a revocation.
        stands_in = any(coverage.covers(other, right) for other in withheld)
        if (right in requested_before and not stands_in) or (permissions.unconfined and right.kind in _SANDBOX_KINDS):
            continue
        try:
            if not stands_in:
                _require_same_purpose(right, last, approved, new)
            check(wider := amend_permissions(permissions, Rights.from_rights([right]), Rights()), right)
            permissions = wider
        except BadInput as error:
            if error.code == "bad-config":  # which says nothing about the right
                raise
            dropped[right] = error.message
    return CarriedRights(permissions, _carry_ignored(last, approved, new), denied, dropped, regained)


def compute_denied_rights(
    carried: CarriedRights, granted: Permissions, requested: Permissions, user_home: str
) -> tuple[Right, ...]:
    """Return the rights that a new grant records as denied, once a person has made `granted` out of `carried`."""
    asked, before = list_rights(requested), list_rights(carried.permissions)
    lacking = RightCoverage(user_home).find_uncovered
    withheld_before = lacking(asked, before)
    taken = (right for right in asked if right not in withheld_before)
    return tuple(lacking(dict.fromkeys([*carried.denied, *taken]), list_rights(granted)))


def _carry_ignored(last: Grant, approved: Definition, new: Definition) -> tuple[str, ...]:
    held, requested_before = set(last.authority.ignored), set(approved.ignore)
    return tuple(sorted((held - requested_before) | (set(new.ignore) - (requested_before - held))))


def _move_to_new_workspace(right: Right, approved: Definition, new: Definition) -> Right:
    """Return a right to a path in the old workspace as one to the same place in the new. Other rights are unchanged."""
    is_in_workspace = right.kind in _PATH_KINDS and covers_path(approved.workspace, right.target)
    if not is_in_workspace or approved.repository or new.repository:
        return right
    relative = PurePosixPath(right.target).relative_to(approved.workspace)
    return Right(right.kind, str(PurePosixPath(new.workspace, relative)))


def _require_same_purpose(right: Right, last: Grant, approved: Definition, new: Definition) -> None:
    """Raise BadInput if a right that a person added to the last grant must not be carried to the new definition."""
    if last.revoked_at:
        raise BadInput("that grant was revoked.")
    old_workspace, new_workspace = approved.workspace, new.workspace
    has_left = not (covers_path(old_workspace, new_workspace) or covers_path(new_workspace, old_workspace))
    if right.kind in _PATH_KINDS and has_left and covers_path(old_workspace, right.target):
        raise BadInput(f"it lies in {old_workspace}, which is no longer the workspace.")
    sources = {definition.repository and definition.repository.source for definition in (approved, new)}
    if right.kind in ("pull-request", "github") and len(sources) > 1:
        raise BadInput("it was for another repository.")


def _find_regained(
    denied: Collection[Right], approved: Definition, new: Definition, coverage: RightCoverage, *, has_fixed_tools: bool
) -> dict[Right, str]:
    """Return the denied rights that the new definition gets all the same, each with the reason."""
    regained = {}
    fixed_tools = set(AGENT_TOOLS) - {"ask"} if has_fixed_tools else set()
    is_in_a_new_place = new.workspace != approved.workspace and not covers_path(new.workspace, coverage.user_home)
    for right in denied:
        if new.permissions.unconfined and right.kind in _SANDBOX_KINDS:
            regained[right] = "it is unconfined."
        elif right.kind == "tool" and right.target in fixed_tools:
            regained[right] = "a coding agent's tools cannot be taken away."
        elif is_in_a_new_place and coverage.covers(Right("read", new.workspace), right):
            regained[right] = "it lies in the new workspace."
    return regained

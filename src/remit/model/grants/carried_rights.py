"""How what a person added to a grant, or took from it, is carried to the task's next grant."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from remit.model.access.hosts import ANY, covers_entry
from remit.model.access.permissions import Permissions, covers_path
from remit.model.access.sockets import covers_socket
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.grants.grant import Grant, Right, Rights, amend, rights_in, without

_PATHS = ("read", "write", "socket")
_OF_THE_SANDBOX = (*_PATHS, "host", "listen", "processes", "delete")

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
        (wide_kind, wide), (kind, what) = wider, right
        if kind in ("read", "write") and wide_kind in (kind, "write"):
            is_hidden = what.startswith(f"{self.user_home}/.") and covers_path(wide, self.user_home)
            return covers_path(wide, what) and not is_hidden
        if wide_kind == kind == "host":
            return wide == what or covers_entry([wide], what)
        return covers_socket(wide, what) if wide_kind == kind == "socket" else wider == right

    def lacking(self, rights: Iterable[Right], held: Collection[Right]) -> list[Right]:
        return [each for each in rights if each not in held and not any(self.takes_in(one, each) for one in held)]

    def conflicts(self, right: Right, denied: Collection[Right], held: Collection[Right]) -> bool:
        """Whether granting it would give back any of what was denied."""
        # `any`, or something of which a part is held, was denied for being too wide. Its other parts were not.
        whole = (each for each in denied if each != ("host", ANY) and not any(self.takes_in(each, one) for one in held))
        return any(self.takes_in(right, each) for each in denied) or any(
            each[0] == right[0] and self.takes_in(each, right) for each in whole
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
        if coverage.conflicts(each, denied, held) and not (each[0] == "tool" and each in regained)
    ]
    permissions, dropped = without(new.permissions, withheld), {}
    for right in coverage.lacking(held, rights_in(permissions)):
        # What stands in for a wider request is a narrowing, and so outlasts even a revocation.
        stands_in = any(coverage.takes_in(each, right) for each in withheld)
        if (right in asked_before and not stands_in) or (permissions.unconfined and right[0] in _OF_THE_SANDBOX):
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
    kind, what = right
    if kind not in _PATHS or approved.repository or new.repository or not covers_path(approved.workspace, what):
        return right
    return kind, str(PurePosixPath(new.workspace, PurePosixPath(what).relative_to(approved.workspace)))


def _require_same_purpose(right: Right, last: Grant, approved: Definition, new: Definition) -> None:
    kind, what = right
    if last.revoked_at:
        raise BadInput("that grant was revoked.")
    old, now = approved.workspace, new.workspace
    has_left = not (covers_path(old, now) or covers_path(now, old))
    if kind in _PATHS and has_left and covers_path(old, what):
        raise BadInput(f"it lies in {old}, which is no longer the workspace.")
    sources = {each.repository and each.repository.source for each in (approved, new)}
    if kind == "pull-request" and len(sources) > 1:
        raise BadInput("it was for another repository.")


def _regained(
    denied: Collection[Right], approved: Definition, new: Definition, coverage: Coverage, *, has_fixed_tools: bool
) -> dict[Right, str]:
    regained = {}
    is_in_a_new_place = new.workspace != approved.workspace and not covers_path(new.workspace, coverage.user_home)
    for right in denied:
        if new.permissions.unconfined and right[0] in _OF_THE_SANDBOX:
            regained[right] = "it is unconfined."
        elif has_fixed_tools and right[0] == "tool" and right[1] != "ask" and right[1] in (new.permissions.tools or ()):
            regained[right] = "a coding agent's tools cannot be taken away."
        elif is_in_a_new_place and coverage.takes_in(("read", new.workspace), right):
            regained[right] = "it lies in the new workspace."
    return regained

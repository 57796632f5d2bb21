"""A person's approval of one revision, and how they widen or narrow it."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath

from remit.model.definition import AGENT_TOOLS, Permissions
from remit.model.errors import BadInput
from remit.model.request import Authority


@dataclass(frozen=True)
class Grant:
    """The model and limits that it approves are those of its revision."""

    id: str
    revision: int
    authority: Authority
    grantor: str
    granted_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


@dataclass(frozen=True)
class Rights:
    """Rights to add to a grant, or to take from it."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    network: bool = False


def amend(permissions: Permissions, allow: Rights, deny: Rights) -> Permissions:
    if allow == deny == Rights():
        return permissions
    if permissions.unconfined and any(each.read or each.write or each.network for each in (allow, deny)):
        raise BadInput("an unconfined task has no paths or network to allow or deny. Change its definition instead.")
    return replace(
        permissions,
        read=_amend_paths("read", permissions.read, allow.read, deny.read),
        write=_amend_paths("write", permissions.write, allow.write, deny.write),
        network=(permissions.network or allow.network) and not deny.network,
        tools=_amend_tools(permissions.tools, allow.tools, deny.tools),
    )


def _amend_paths(kind: str, held: tuple[str, ...], allow: tuple[str, ...], deny: tuple[str, ...]) -> tuple[str, ...]:
    kept = sorted({*held, *allow} - {*deny})
    for path in deny:
        if wider := next((each for each in kept if PurePosixPath(path).is_relative_to(each)), None):
            raise BadInput(f"{path} lies inside {wider}, which stays granted. Deny that, and allow what is needed.")
        if path not in held:
            raise BadInput(f"{path} is not among the {kind} paths ({', '.join(held) or 'there are none'}).")
    return tuple(kept)


def _amend_tools(held: tuple[str, ...] | None, allow: tuple[str, ...], deny: tuple[str, ...]) -> tuple[str, ...] | None:
    if unknown := [tool for tool in (*allow, *deny) if tool not in AGENT_TOOLS]:
        raise BadInput(f"{unknown[0]!r} is not a tool. The tools are {', '.join(AGENT_TOOLS)}.")
    if held is None:
        if allow or deny:
            raise BadInput("a shell task has no tools to allow or deny.")
        return None
    return tuple(tool for tool in AGENT_TOOLS if tool in (*held, *allow) and tool not in deny)

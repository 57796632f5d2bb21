"""A person's approval of one revision, and how they widen or narrow it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from remit.model.access.hosts import ANY, parse_network
from remit.model.access.permissions import Permissions, covers_path, in_tool_order, is_pattern
from remit.model.access.sockets import covers_socket, parse_ports
from remit.model.errors import BadInput
from remit.model.fast_dataclass import assembled
from remit.model.request import Authority

Right = tuple[str, str]
"""A kind, as in `--allow-KIND`, and its object."""

_FIELDS = {
    "read": "read",
    "write": "write",
    "host": "network",
    "socket": "sockets",
    "listen": "listen",
    "secret": "secrets",
    "tool": "tools",
}
_SWITCHES = {"delete": "delete", "pull-request": "pull_request", "processes": "processes"}
_OF_THE_SANDBOX = ("read", "write", "network", "sockets", "listen", "processes", "delete")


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
    network: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    delete: bool = False
    pull_request: bool = False
    sockets: tuple[str, ...] = ()
    listen: tuple[str, ...] = ()
    processes: bool = False

    @classmethod
    def of(cls, rights: Collection[Right]) -> Self:
        named = {field: tuple(what for its, what in rights if its == kind) for kind, field in _FIELDS.items()}
        switches = {field: any(its == kind for its, _ in rights) for kind, field in _SWITCHES.items()}
        return assembled(cls, {**named, **switches})


def rights_in(permissions: Permissions) -> list[Right]:
    named = [(kind, what) for kind, field in _FIELDS.items() for what in getattr(permissions, field) or ()]
    return [*named, *((kind, "") for kind, field in _SWITCHES.items() if getattr(permissions, field))]


def without(permissions: Permissions, rights: Collection[Right]) -> Permissions:
    """Less exactly these rights, whatever else would cover them."""
    left = replace(permissions, **vars(Rights.of([each for each in rights_in(permissions) if each not in rights])))
    return replace(left, tools=None) if permissions.tools is None else left


def right_in_words(right: Right) -> str:
    return " ".join(filter(None, right))


def amend(permissions: Permissions, allow: Rights, deny: Rights) -> Permissions:
    if allow == deny == Rights():
        return permissions
    if permissions.unconfined and any(getattr(each, field) for each in (allow, deny) for field in _OF_THE_SANDBOX):
        raise BadInput(
            "an unconfined task has no paths or network, nor any other limit of the sandbox, to allow or deny. "
            "Change its definition instead."
        )
    if permissions.tools is None and (allow.delete or deny.delete):
        raise BadInput("`delete` is for agents: a shell task may delete within its write paths.")
    return replace(
        permissions,
        read=_amend_paths("read", permissions.read, allow.read, deny.read),
        write=_amend_paths("write", permissions.write, allow.write, deny.write),
        network=_amend_network(permissions.network, allow.network, deny.network),
        secrets=tuple(sorted(_amend_names("secrets", permissions.secrets, allow.secrets, deny.secrets))),
        sockets=_amend_paths("socket", permissions.sockets, allow.sockets, deny.sockets),
        listen=parse_ports(_amend_names("ports", permissions.listen, allow.listen, deny.listen)),
        processes=(permissions.processes or allow.processes) and not deny.processes,
        delete=(permissions.delete or allow.delete) and not deny.delete,
        pull_request=(permissions.pull_request or allow.pull_request) and not deny.pull_request,
        tools=_amend_tools(permissions.tools, allow.tools, deny.tools),
    )


def _amend_paths(kind: str, held: tuple[str, ...], allow: tuple[str, ...], deny: tuple[str, ...]) -> tuple[str, ...]:
    # A path that is granted by name cannot become a link, so a pattern that matches it takes its place.
    patterns = [each for each in allow if kind != "socket" and is_pattern(each)]
    replaced = {path for path in held if any(path != each and covers_path(each, path) for each in patterns)}
    kept = sorted({*held, *allow} - replaced - {*deny})
    for path in deny:
        if wider := next((each for each in kept if _covers(kind, each, path)), None):
            raise BadInput(f"{path} lies inside {wider}, which stays granted. Deny that, and allow what is needed.")
        if path not in held:
            raise BadInput(f"{path} is not among the {kind} paths ({', '.join(held) or 'there are none'}).")
    return tuple(kept)


def _covers(kind: str, held: str, path: str) -> bool:
    return covers_socket(held, path) if kind == "socket" else covers_path(held, path)


def _amend_network(held: tuple[str, ...], allow: tuple[str, ...], deny: tuple[str, ...]) -> tuple[str, ...]:
    # Denying `any` takes away all that is held, so that single hosts can be allowed in its place.
    return parse_network(allow if ANY in deny else _amend_names("hosts", held, allow, deny))


def _amend_names(kind: str, held: tuple[str, ...], allow: tuple[str, ...], deny: tuple[str, ...]) -> set[str]:
    if unheld := [name for name in deny if name not in held]:
        raise BadInput(f"{unheld[0]} is not among the {kind} ({', '.join(held) or 'there are none'}).")
    return {*held, *allow} - {*deny}


def _amend_tools(held: tuple[str, ...] | None, allow: tuple[str, ...], deny: tuple[str, ...]) -> tuple[str, ...] | None:
    if held is None:
        if allow or deny:
            raise BadInput("this task has no tools that Remit can allow or deny.")
        return None
    return in_tool_order(_amend_names("tools", held, allow, deny))

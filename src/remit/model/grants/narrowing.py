"""What is left of a task's authority when it may have only what it had at both of two times."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from remit.model.access.hosts import covers_entry
from remit.model.access.permissions import Permissions
from remit.model.access.sockets import covers_socket
from remit.model.definition import Definition
from remit.model.grants.carried_rights import Coverage, as_granted, denied_after
from remit.model.grants.grant import Grant


def common_permissions(one: Permissions, other: Permissions, user_home: str = "") -> Permissions:
    """The rights that both give. It is `one` itself if `other` gives all of them."""

    def covers_path(held: str, path: str) -> bool:
        return held == path or Coverage(user_home).takes_in(("read", held), ("read", path))

    named = replace(
        one,
        tools=one.tools and tuple(each for each in one.tools if each in (other.tools or ())),
        secrets=tuple(each for each in one.secrets if each in other.secrets),
        pull_request=one.pull_request and other.pull_request,
    )
    if one.unconfined or other.unconfined:  # an unconfined definition cannot be given a sandbox's rights
        return named
    write = _common(one.write, other.write, covers_path)
    read = {*_common(one.read, (*other.read, *other.write), covers_path)}
    # A folder that has lost only the right to be written can still be read.
    demoted = _common(one.write, other.read, covers_path)
    read.update(path for path in demoted if not any(covers_path(each, path) for each in write))
    return replace(
        named,
        read=one.read if read == set(one.read) else tuple(sorted(read)),
        write=write,
        network=_common(one.network, other.network, lambda held, entry: covers_entry([held], entry)),
        sockets=_common(one.sockets, other.sockets, covers_socket),
        listen=tuple(each for each in one.listen if each in other.listen),
        delete=one.delete and other.delete,
        processes=one.processes and other.processes,
    )


def common_grant(earlier: Grant, approved: Definition, later: Grant) -> Grant:
    """The earlier grant, less the rights, the accepted refusals and the time that the later one does not give."""
    held, user_home = earlier.authority.permissions, earlier.authority.user_home
    permissions, denied = common_permissions(held, later.authority.permissions, user_home), earlier.authority.denied
    if permissions != held:
        denied = denied_after(as_granted(earlier, approved), permissions, approved.permissions, user_home)
    denied += tuple(each for each in later.authority.denied if each not in denied)
    authority = replace(
        earlier.authority,
        permissions=permissions,
        denied=denied,
        server_tools=tuple(tool for tool in earlier.authority.server_tools if tool.name in permissions.server_tools),
        ignored=tuple(each for each in earlier.authority.ignored if each in later.authority.ignored),
    )
    expires_at = min(filter(None, (earlier.expires_at, later.expires_at)), default=None)
    return replace(earlier, authority=authority, expires_at=expires_at)


def has_same_terms(one: Definition, other: Definition) -> bool:
    """Whether they differ only in their rights, and not in what runs, or when, where or within what limits."""
    if one.permissions.unconfined and not other.permissions.unconfined:
        return False
    free = {name: getattr(one, name) for name in ("permissions", "description", "artifacts", "ignore")}
    return replace(other, **free) == one


def has_same_addresses(earlier: Grant, later: Grant) -> bool:
    """Whether the earlier grant sends keys only where the later one does. The keys of today were set for that."""
    pins = (
        (each.provider, each.github, each.agent and each.agent.gateway) for each in (earlier.authority, later.authority)
    )
    return all(then == now or not now for then, now in zip(*pins, strict=True))


def _common(one: Sequence[str], other: Sequence[str], covers: Callable[[str, str], bool]) -> tuple[str, ...]:
    kept = [each for each in one if any(covers(held, each) for held in other)]
    lost = [each for each in one if each not in kept]
    inside = [each for each in other if each not in kept and any(covers(held, each) for held in lost)]
    return tuple(sorted({*kept, *inside})) if lost else tuple(one)

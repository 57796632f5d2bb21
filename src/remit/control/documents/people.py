"""The JSON documents of people, their tokens and their secrets."""

from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, cast

from remit.control.documents.common import instant
from remit.model.access.actor import Scope
from remit.model.access.tokens import Token, TokenKind
from remit.model.people import Person
from remit.model.text.formats import Instant, rfc3339

if TYPE_CHECKING:
    from remit.control.accounts.tokens import Issued
    from remit.control.secrets import Listed

_TokenStatus = Literal["live", "expired", "revoked"]


class PersonDocument(TypedDict):
    name: str
    admin: bool
    read: list[str]
    write: list[str]
    hosts: list[str]
    sockets: list[str]
    listen: list[str]
    processes: bool
    disabled_at: Instant | None


def person(person: Person) -> PersonDocument:
    bounds = person.bounds
    return {
        "name": person.name,
        "admin": person.is_admin,
        "read": list(bounds.read),
        "write": list(bounds.write),
        "hosts": list(bounds.network),
        "sockets": list(bounds.sockets),
        "listen": list(bounds.listen),
        "processes": bounds.processes,
        "disabled_at": instant(person.disabled_at),
    }


class TokenDocument(TypedDict):
    id: str
    name: str
    owner: str
    kind: TokenKind
    scopes: list[Scope]
    status: _TokenStatus
    created_by: str
    created_at: Instant
    expires_at: Instant | None


def token(token: Token, status: str) -> TokenDocument:
    return {
        "id": token.id,
        "name": token.name,
        "owner": token.owner,
        "kind": token.kind,
        "scopes": sorted(token.scopes),
        "status": cast(_TokenStatus, status),
        "created_by": token.created_by,
        "created_at": rfc3339(token.created_at),
        "expires_at": instant(token.expires_at),
    }


class IssuedTokenDocument(TokenDocument):
    token: Annotated[str, "Shown this once."]


def issued(issued: "Issued") -> IssuedTokenDocument:
    """Describe a token that has just been made, with its secret text."""
    return {**token(issued.token, "live"), "token": issued.text}


class SecretDocument(TypedDict):
    """No route gives its value."""

    name: str
    set_at: Instant
    set_by: str
    tasks: list[str]


def secret(listed: "Listed") -> SecretDocument:
    stored = listed.secret
    return {"name": stored.name, "set_at": rfc3339(stored.set_at), "set_by": stored.set_by, "tasks": list(listed.tasks)}

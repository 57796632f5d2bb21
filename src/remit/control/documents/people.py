"""The JSON documents of people, their tokens and their secrets."""

from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from remit.control.documents.common import instant
from remit.model.access.actor import Scope
from remit.model.access.permissions import BOUNDED_KINDS
from remit.model.access.tokens import Token, TokenKind, TokenStatus
from remit.model.people import Person
from remit.model.text.formats import Instant, format_rfc3339

if TYPE_CHECKING:
    from remit.control.accounts.tokens import IssuedToken
    from remit.control.secrets import SecretUsage


_make_typed_dict: Any = TypedDict  # mypy cannot follow keys that come from the table of permissions
PersonDocument: Any = _make_typed_dict(
    "PersonDocument",
    {
        "name": str,
        "admin": bool,
        **{kind.argument: bool if kind.is_switch else list[str] for kind in BOUNDED_KINDS},
        "disabled_at": Instant | None,
    },
)


def person(person: Person) -> PersonDocument:
    bounds = {}
    for kind in BOUNDED_KINDS:
        value = getattr(person.bounds, kind.key)
        bounds[kind.argument] = value if kind.is_switch else list(value)
    return {"name": person.name, "admin": person.is_admin, **bounds, "disabled_at": instant(person.disabled_at)}


class TokenDocument(TypedDict):
    id: str
    name: str
    owner: str
    kind: TokenKind
    scopes: list[Scope]
    status: TokenStatus
    created_by: str
    created_at: Instant
    expires_at: Instant | None


def token(token: Token, status: TokenStatus) -> TokenDocument:
    return {
        "id": token.id,
        "name": token.name,
        "owner": token.owner,
        "kind": token.kind,
        "scopes": sorted(token.scopes),
        "status": status,
        "created_by": token.created_by,
        "created_at": format_rfc3339(token.created_at),
        "expires_at": instant(token.expires_at),
    }


class IssuedTokenDocument(TokenDocument):
    token: Annotated[str, "Shown this once."]


def issued_token(issued: "IssuedToken") -> IssuedTokenDocument:
    """Describe a token that has just been made, with its secret text."""
    return {**token(issued.token, "live"), "token": issued.text}


class SecretDocument(TypedDict):
    """No route gives its value."""

    name: str
    set_at: Instant
    set_by: str
    tasks: list[str]
    channels: list[str]


def secret(listed: "SecretUsage") -> SecretDocument:
    stored = listed.secret
    return {
        "name": stored.name,
        "set_at": format_rfc3339(stored.set_at),
        "set_by": stored.set_by,
        "tasks": list(listed.tasks),
        "channels": list(listed.channels),
    }

"""Use cases for API tokens: making, listing and revoking them.

An admin manages everyone's. The functions that end in `_own` let a signed-in person manage their own.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal

from remit.control.accounts.people import find_person
from remit.control.session import Session, needs
from remit.model.access.actor import Scope, parse_scopes
from remit.model.access.tokens import DEFAULT_LIFETIME, Token, TokenKind, TokenStatus, hash_token, new_token_text
from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput, Forbidden, NotFound, Refused
from remit.model.ids import new_id, shorten_id
from remit.model.limits import NAME_CHARS
from remit.model.people import Person
from remit.store import Transaction


@dataclass(frozen=True)
class IssuedToken:
    """A token that has just been made, with its secret text."""

    token: Token
    text: str = field(repr=False)
    """Shown once, and never stored."""


@dataclass(frozen=True)
class TokenWithStatus:
    """A token, with its status when it was read."""

    token: Token
    status: TokenStatus


@needs(Scope.ADMIN)
def create(
    session: Session,
    name: str,
    scopes: Iterable[str],
    expires: timedelta | Literal["never"] | None = None,
    owner: str | None = None,
) -> IssuedToken:
    """Make an API token for `owner`, or for the actor. With no `expires`, it gets the default lifetime."""
    return _create_token(session, name, parse_scopes(scopes), expires, owner or session.actor.owner)


@needs(Scope.ADMIN)
def list_tokens(session: Session, *, ended_too: bool = True) -> list[TokenWithStatus]:
    """List everyone's tokens, newest first, including those of the browsers that are signed in."""
    return [entry for entry in _list_with_status(session, None) if ended_too or entry.status == "live"]


@needs(Scope.ADMIN)
def revoke(session: Session, name_or_id: str) -> TokenWithStatus:
    return _revoke_token(session, name_or_id, None)


def create_own(
    session: Session, name: str, scopes: Iterable[str], expires: timedelta | Literal["never"] | None
) -> IssuedToken:
    return _create_token(session, name, parse_scopes(scopes), expires, require_person_or_admin(session))


def list_own(session: Session) -> list[TokenWithStatus]:
    """List the actor's live tokens."""
    return [entry for entry in _list_with_status(session, require_person_or_admin(session)) if entry.status == "live"]


def revoke_own(session: Session, name_or_id: str) -> TokenWithStatus:
    return _revoke_token(session, name_or_id, require_person_or_admin(session))


def issue(
    tx: Transaction,
    created_by: str,
    person: Person,
    name: str,
    kind: TokenKind,
    scopes: frozenset[Scope],
    lifetime: timedelta | None,
    text: str | None = None,
) -> IssuedToken:
    """Store a new token of any kind for a person, in the caller's transaction.

    Refuses a disabled person, and a scope that the person does not hold. With no `lifetime`, the token never expires.
    """
    if person.disabled_at:
        raise Refused(
            linked_step(f"{person.name} has been disabled", Command("user enable", person.name)), code="owner-disabled"
        )
    if beyond := sorted(scopes - person.scopes):
        raise Forbidden(f"Only an admin can hold the scope {beyond[0]}, and {person.name} is not one.")
    text, expires_at = text or new_token_text(), tx.now + lifetime if lifetime else None
    tx.tokens.add(
        token := Token(new_id(), person.name, name, kind, hash_token(text), scopes, created_by, tx.now, expires_at)
    )
    return IssuedToken(token, text)


def require_person_or_admin(session: Session) -> str:
    """Return the actor's owner, and refuse unless the actor is a signed-in browser or has the scope `admin`.

    An ordinary token that could make other tokens would outlive its own revocation.
    """
    with session.store.read() as tx:
        token = tx.tokens.find_by_id(session.actor.token_id or "")
    if not (token and token.kind is TokenKind.BROWSER):
        session.require(Scope.ADMIN)
    return session.actor.owner


def _create_token(
    session: Session, name: str, scopes: frozenset[Scope], expires: timedelta | Literal["never"] | None, owner: str
) -> IssuedToken:
    if not (0 < len(name := name.strip()) <= NAME_CHARS and name.isprintable()):
        raise BadInput(f"A token's name is 1 to {NAME_CHARS} printable characters.")
    lifetime = None if expires == "never" else expires or DEFAULT_LIFETIME
    with session.begin_change() as tx:
        person = find_person(tx, owner)
        if any(
            token.name == name and token.status(tx.now) == "live" for token in tx.tokens.list_for_owner(person.name)
        ):
            raise Refused(f"{person.name} already has a token named {name}. Revoke it first.", code="name-taken")
        issued = issue(tx, session.actor.name, person, name, TokenKind.BEARER, scopes, lifetime)
        audit_token_change(session, tx, "token-created", issued.token)
        return issued


def _list_with_status(session: Session, owner: str | None) -> list[TokenWithStatus]:
    with session.store.read() as tx:
        return [
            TokenWithStatus(token, token.status(tx.now))
            for token in tx.tokens.list_for_owner(owner)
            if token.kind not in (TokenKind.LINK, TokenKind.CODE)
        ]


def _revoke_token(session: Session, name_or_id: str, owner: str | None) -> TokenWithStatus:
    """Revoke a token by its name, or by at least four characters of its id. With no `owner`, it may be anyone's."""
    with session.begin_change() as tx:
        known = tx.tokens.list_for_owner(owner)
        matches = [
            token
            for token in known
            if token.name == name_or_id or (name_or_id[3:] and token.id.startswith(name_or_id.lower()))
        ]
        live = [token for token in matches if token.status(tx.now) == "live"]
        if not matches:
            raise NotFound(
                f"There is no token {name_or_id[:80]!r}. " + linked_step("See them all", Command("token list"))
            )
        if live[1:]:
            raise BadInput(
                f"More than one token is that. Give an id: {', '.join(shorten_id(token.id) for token in live)}"
            )
        if not live:
            return TokenWithStatus(matches[0], matches[0].status(tx.now))
        tx.tokens.revoke([live[0].id], tx.now)
        audit_token_change(session, tx, "token-revoked", live[0])
        return TokenWithStatus(replace(live[0], revoked_at=tx.now), "revoked")


def audit_token_change(session: Session, tx: Transaction, action: str, token: Token) -> None:
    """Add a change to a token to the audit trails of the actor and of the token's owner."""
    scopes = " ".join(sorted(token.scopes))
    session.audit_change(tx, action, also_for=token.owner, token=token.name, person=token.owner, scopes=scopes)

"""Making, listing and revoking tokens."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal

from remit.control.accounts.people import find_person
from remit.control.session import Session, needs
from remit.model.access.actor import Scope, parse_scopes
from remit.model.access.tokens import USUAL_LIFE, Token, TokenKind, digest_of, new_token_text
from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput, Forbidden, NotFound, Refused
from remit.model.ids import new_id, short
from remit.model.limits import NAME_CHARS
from remit.model.people import Person
from remit.store import Transaction


@dataclass(frozen=True)
class Issued:
    token: Token
    text: str = field(repr=False)
    """Shown once, and never stored."""


@dataclass(frozen=True)
class Listed:
    token: Token
    status: str


@needs(Scope.ADMIN)
def create(
    session: Session,
    name: str,
    scopes: Iterable[str],
    expires: timedelta | Literal["never"] | None = None,
    owner: str | None = None,
) -> Issued:
    """For the actor, or for another person."""
    return _create(session, name, parse_scopes(scopes), expires, owner or session.actor.owner)


@needs(Scope.ADMIN)
def listed(session: Session, *, ended_too: bool = True) -> list[Listed]:
    """Everyone's, newest first, with the browsers that are signed in."""
    return [each for each in _listed(session, None) if ended_too or each.status == "live"]


@needs(Scope.ADMIN)
def revoke(session: Session, name_or_id: str) -> Listed:
    return _revoke(session, name_or_id, None)


def create_own(
    session: Session, name: str, scopes: Iterable[str], expires: timedelta | Literal["never"] | None
) -> Issued:
    return _create(session, name, parse_scopes(scopes), expires, in_person(session))


def list_own(session: Session) -> list[Listed]:
    """The live ones."""
    return [each for each in _listed(session, in_person(session)) if each.status == "live"]


def revoke_own(session: Session, name_or_id: str) -> Listed:
    return _revoke(session, name_or_id, in_person(session))


def issue(
    tx: Transaction,
    by: str,
    person: Person,
    name: str,
    kind: TokenKind,
    scopes: frozenset[Scope],
    life: timedelta | None,
    text: str | None = None,
) -> Issued:
    if person.disabled_at:
        raise Refused(
            linked_step(f"{person.name} has been disabled", Command("user enable", person.name)), code="owner-disabled"
        )
    if beyond := sorted(scopes - person.scopes):
        raise Forbidden(f"Only an admin can hold the scope {beyond[0]}, and {person.name} is not one.")
    text, expires_at = text or new_token_text(), tx.now + life if life else None
    tx.tokens.add(token := Token(new_id(), person.name, name, kind, digest_of(text), scopes, by, tx.now, expires_at))
    return Issued(token, text)


def in_person(session: Session) -> str:
    """A token that could make others would outlive its own revocation, so this takes a person who has signed in."""
    with session.store.read() as tx:
        token = tx.tokens.find_by_id(session.actor.token_id or "")
    if not (token and token.kind is TokenKind.BROWSER):
        session.require(Scope.ADMIN)
    return session.actor.owner


def _create(
    session: Session, name: str, scopes: frozenset[Scope], expires: timedelta | Literal["never"] | None, owner: str
) -> Issued:
    if not (0 < len(name := name.strip()) <= NAME_CHARS and name.isprintable()):
        raise BadInput(f"A token's name is 1 to {NAME_CHARS} printable characters.")
    life = None if expires == "never" else expires or USUAL_LIFE
    with session.changing() as tx:
        person = find_person(tx, owner)
        if any(each.name == name and each.status(tx.now) == "live" for each in tx.tokens.list_for_owner(person.name)):
            raise Refused(f"{person.name} already has a token named {name}. Revoke it first.", code="name-taken")
        issued = issue(tx, session.actor.name, person, name, TokenKind.BEARER, scopes, life)
        record(session, tx, "token-created", issued.token)
        return issued


def _listed(session: Session, owner: str | None) -> list[Listed]:
    with session.store.read() as tx:
        return [
            Listed(each, each.status(tx.now))
            for each in tx.tokens.list_for_owner(owner)
            if each.kind is not TokenKind.LINK
        ]


def _revoke(session: Session, wanted: str, owner: str | None) -> Listed:
    with session.changing() as tx:
        known = tx.tokens.list_for_owner(owner)
        named = [each for each in known if each.name == wanted or (wanted[3:] and each.id.startswith(wanted.lower()))]
        live = [each for each in named if each.status(tx.now) == "live"]
        if not named:
            raise NotFound(f"There is no token {wanted[:80]!r}. " + linked_step("See them all", Command("token list")))
        if live[1:]:
            raise BadInput(f"More than one token is that. Give an id: {', '.join(short(each.id) for each in live)}")
        if not live:
            return Listed(named[0], named[0].status(tx.now))
        tx.tokens.revoke([live[0].id], tx.now)
        record(session, tx, "token-revoked", live[0])
        return Listed(replace(live[0], revoked_at=tx.now), "revoked")


def record(session: Session, tx: Transaction, action: str, token: Token) -> None:
    scopes = " ".join(sorted(token.scopes))
    session.note(tx, action, also_for=token.owner, token=token.name, person=token.owner, scopes=scopes)
